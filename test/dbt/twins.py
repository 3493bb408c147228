"""Twin snapshots under random changes.  dbt keeps one, and scd2 the other for a while; they must stay equal.

Usage: twins.py [SEED...]
"""

import random
import sys
from datetime import datetime, timedelta

from project import Project

ROUNDS = 9
NAMES = {"dbt_valid_from": "since", "dbt_valid_to": "till", "dbt_scd_id": "scd", "dbt_updated_at": "seen", "dbt_is_deleted": "gone"}
BY_TIME = {"strategy": "timestamp", "updated_at": "updated_at"}
BY_CHECK = {"strategy": "check", "check_cols": ["plan", "amount"]}
BY_ALL = {"strategy": "check", "check_cols": "all"}
FAR = "to_date('9999-12-31', 'YYYY-MM-DD')"

CONFIGS = [
    *(
        {**strategy, "hard_deletes": deletes}
        for strategy in (BY_TIME, BY_CHECK, BY_ALL)
        for deletes in ("ignore", "invalidate", "new_record")
    ),
    {**BY_TIME, "invalidate_hard_deletes": True, "unique_key": "region || '-' || id"},
    {**BY_TIME, "hard_deletes": "new_record", "unique_key": ["region", "id"], "snapshot_meta_column_names": NAMES},
    {**BY_TIME, "hard_deletes": "new_record", "updated_at": "updated_tz", "dbt_valid_to_current": "'9999-12-31'::timestamptz"},
    {**BY_TIME, "hard_deletes": "invalidate", "updated_at": "updated_on"},
    {**BY_CHECK, "hard_deletes": "new_record", "unique_key": "id * 2", "dbt_valid_to_current": FAR},
    {**BY_CHECK, "hard_deletes": "invalidate", "updated_at": "updated_at", "unique_key": ["id", "region"]},
]


class Source:
    """A table whose every change of "plan" or "amount" has a later time, so that dbt writes no damage."""

    def __init__(self, project, rng):
        self.project = project
        self.rng = rng
        self.now = datetime.fromisoformat("2025-01-01 12:00")
        self.extras = ["note"]
        project.sql("""CREATE TABLE src (id int PRIMARY KEY, region text, plan varchar(4), amount numeric(8, 2), note text, _fivetran_synced int,
                                         updated_at timestamp, updated_tz timestamptz, updated_on date)""")

    def put(self, id):
        time = self.now - timedelta(microseconds=self.rng.randrange(10**10))
        plan = self.rng.choice(["NULL", "'free'", "'pro'", "'enterprise'" if "wide" in self.extras else "'team'"])
        self.project.sql(f"""DELETE FROM src WHERE id = {id};
                             INSERT INTO src (id, region, plan, amount, updated_at, updated_tz, updated_on)
                             VALUES ({id}, 'r{id % 3}', {plan}, {self.rng.choice(["NULL", 1, 2.5])}, '{time}', '{time}', '{time}')""")

    def change(self, reshaping):
        sql = self.project.sql
        self.now += timedelta(days=self.rng.randint(2, 30), microseconds=self.rng.choice([0, 120000, 123456]))
        sql(f"UPDATE clock SET now = '{self.now}'")
        if reshaping == "add":
            self.extras.append(f"extra{len(self.extras)}_{self.now:%j}")
            sql(f"ALTER TABLE src ADD {self.extras[-1]} text")
        elif reshaping == "toggle":
            sql("ALTER TABLE src DROP note" if "note" in self.extras else "ALTER TABLE src ADD note text")
            self.extras = sorted({*self.extras} ^ {"note"})
        elif reshaping == "widen":
            sql("ALTER TABLE src ALTER plan TYPE varchar(20)")
            self.extras.append("wide")

        for id in self.rng.sample(range(30), 12):
            self.put(id)
        sql(f"DELETE FROM src WHERE id IN {tuple(self.rng.sample(range(30), 5))}")
        for column in (name for name in [*self.extras, "_fivetran_synced"] if name != "wide"):
            sql(f"UPDATE src SET {column} = {self.rng.randrange(9)} WHERE id IN {tuple(self.rng.sample(range(30), 15))}")


def contents(project, name):
    """dbt moves a column that it lengthens to the end, and does not always keep a length."""
    types = project.sql(
        f"SELECT attname, atttypid FROM pg_attribute WHERE attrelid = 'analytics.{name}'::regclass AND attnum > 0 AND NOT attisdropped"
    )
    return {*map(str, types)}, [row[0] for row in project.sql(f"SELECT to_jsonb(s)::text FROM analytics.{name} s ORDER BY 1")]


def compare(project, when):
    for n, config in enumerate(CONFIGS):
        for mine, theirs in zip(contents(project, f"moved{n}"), contents(project, f"plain{n}")):
            assert mine == theirs, (
                f"{when}, {config}:\nonly dbt: {sorted({*theirs} - {*mine})[:3]}\nonly scd2: {sorted({*mine} - {*theirs})[:3]}"
            )


def run(seed):
    rng = random.Random(seed)
    project = Project("twins", zone=["UTC", "America/Sao_Paulo", "Asia/Kolkata"][seed % 3])
    source = Source(project, rng)
    reshapings = [None, *rng.sample(["add", "toggle", None], 3), *rng.sample(["add", "toggle", "toggle", "widen", None], 5)]

    # Some start on scd2, and the others move there after dbt has written a few rounds.
    moves_at = [0 if (n + seed) % 4 == 0 else 4 for n in range(len(CONFIGS))]

    def declare(round):
        for n, config in enumerate(CONFIGS):
            config = {"unique_key": "id", **config}
            project.snapshot(f"plain{n}", "select * from public.src", **config)
            project.snapshot(f"moved{n}", "select * from public.src", **config, meta={"scd2": moves_at[n] <= round < ROUNDS})

    for round in range(ROUNDS + 1):
        if round == ROUNDS:
            for n in range(len(CONFIGS)):
                assert project.sql(f"SELECT * FROM scd2_check('analytics.moved{n}__history')") == []
            calls = "".join(f"{{% do scd2.move_back('moved{n}') %}}" for n in range(len(CONFIGS)))
            project.write("macros/back.sql", f"{{% macro all_back() %}}{calls}{{% endmacro %}}")
            project.dbt("run-operation", "all_back")
            compare(project, f"seed {seed}, moved back")
        declare(round)
        source.change(reshapings[round] if round < ROUNDS else None)
        project.dbt("snapshot", "--threads", "2")
        compare(project, f"seed {seed}, round {round}")
        views = project.sql("SELECT count(*) FROM pg_views WHERE viewname ~ '^moved'")[0][0]
        assert views == sum(start <= round < ROUNDS for start in moves_at)


for seed in sys.argv[1:] or ["1"]:
    run(int(seed))
