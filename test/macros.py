"""Runs the dbt package's macros without dbt, against the server that libpq's variables name."""

import json
import re
import subprocess
import unittest
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import jinja2

ROOT = Path(__file__).parent.parent


# As the driver's connection keeps them.
NOTICES = []


def sql(query, separator="\n"):
    command = ["psql", "-XqAt", "-v", "ON_ERROR_STOP=1", "-v", "SHOW_CONTEXT=never", "-c", "SET client_min_messages = notice", "-c", query]
    done = subprocess.run([*command, "-R", separator], capture_output=True, text=True, check=False)
    NOTICES.extend(re.findall(r"^(?:NOTICE|WARNING):.*", done.stderr, re.MULTILINE))
    if done.returncode != 0:
        raise AssertionError(f"{done.stderr}in: {query}")
    return done.stdout[:-1].split(separator) if done.stdout else []


class Returned(Exception):
    pass


class CompilerError(Exception):
    pass


def raising(kind):
    def throw(value):
        raise kind(value)

    return throw


def returning(macro):
    def call(*args, **kwargs):
        try:
            return macro(*args, **kwargs)
        except Returned as returned:
            return returned.args[0]

    return call


def relation(name, limit=None, is_cte=False):
    def incorporate(path, type):
        return relation(path["identifier"])

    return SimpleNamespace(render=lambda: name, schema="public", identifier=name, limit=limit, is_cte=is_cte, incorporate=incorporate)


def load_package(said):
    """The macros, in as much of dbt's context as they use outside the materializations."""
    package = SimpleNamespace()
    connection = SimpleNamespace(handle=SimpleNamespace(notices=NOTICES))
    environment = jinja2.Environment(extensions=["jinja2.ext.do"])
    environment.globals.update(
        {"return": raising(Returned)},
        scd2=package,
        execute=True,
        var=lambda name, default: {"scd2_schema": "My Tools"}.get(name, default),
        ref=relation,
        fromjson=json.loads,
        log=lambda message, info: said.append(message),
        run_query=lambda query: SimpleNamespace(rows=[[line] for line in sql(query, "\x01")]),
        statement=lambda name, caller: "",
        exceptions=SimpleNamespace(warn=said.append, raise_compiler_error=raising(CompilerError)),
        adapter=SimpleNamespace(quote=lambda name: f'"{name}"', commit=lambda: None, add_query=lambda query: [connection]),
        load_cached_relation=lambda relation: None,
        tojson=json.dumps,
        target=SimpleNamespace(schema="public"),
        modules=SimpleNamespace(re=re),
    )
    for path in sorted((ROOT / "dbt/macros").rglob("*.sql")):
        text = re.sub(r"{% materialization.*?endmaterialization %}", "", path.read_text(), flags=re.DOTALL)
        text = text.replace("{% test ", "{% macro ").replace("{% endtest %}", "{% endmacro %}")
        for name, macro in vars(environment.from_string(text).module).items():
            if isinstance(macro, jinja2.runtime.Macro):
                setattr(package, name, returning(macro))
    return package


def settings_by_name():
    """The manual's table of the settings that only scd2_configure sets."""
    return (ROOT / "docs/reference.md").read_text().split("Only `scd2_configure` sets these")[1].split("| Table |")[0]


def node(**config):
    return SimpleNamespace(name="model", config={"on_schema_change": "ignore", "lookback": 1, **config}, unrendered_config=config)


class Macros(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        sql('CREATE SCHEMA "My Tools"; CREATE EXTENSION scd2 SCHEMA "My Tools"')

    def setUp(self):
        self.said = []
        self.scd2 = load_package(self.said)
        sql("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        sql("CREATE TABLE src AS SELECT 1 AS id, 'A' AS v, 5 AS n, timestamptz '2025-03-01 12:00Z' AS ts")

    def load(self, shape_only=False, **config):
        return self.scd2.load_history(node(unique_key="id", **config), relation("h"), "src", shape_only)

    def summary(self, **config):
        outcome = self.load(**config)
        return outcome["message"], outcome["rows"]

    def settings(self):
        return json.loads(sql('SELECT settings FROM "My Tools".scd2_tables')[0])

    def test_every_argument_is_a_config(self):
        passed = {*self.scd2.track_arguments(node(key="id")), *self.scd2.merge_arguments(node())}
        declared = sql("""SELECT unnest(proargnames[3:pronargs]) FROM pg_proc WHERE proname IN ('scd2_track', 'scd2_merge')""")
        self.assertEqual(passed, set(declared))

    def test_every_setting_is_under_meta(self):
        self.load(meta={"scd2": {"ignore": "n", "keep_if_null": "v", "protect": True, "max_removed": 0.5}}, ignore="v")
        self.assertEqual([self.settings()[name] for name in ("ignore", "keep_if_null")], [["n"], ["v"]])
        self.load(meta={"scd2": True})
        self.assertEqual((self.settings().get("keep_if_null") or None, str(self.settings()["protect"]).lower()), (None, "true"))
        self.scd2.configure("h", {"protect": False})

        settings = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (.*?) \|", settings_by_name(), re.MULTILINE)))
        self.assertEqual({*self.scd2.configured_settings(), "until_step"}, {*settings})
        with self.assertRaisesRegex(CompilerError, "Did you mean time_zone"):
            self.load(meta={"scd2": {"timezone": "UTC"}})

    def test_operations_and_readers(self):
        self.load(at="2025-03-01 00:00Z", meta={"scd2": {"audit": True}})
        self.scd2.correct("h", {"id": 1, "v": "it's"}, since=date(2025, 3, 10), reason="a slip")
        self.assertEqual(self.said, ['h: correct: {"entities": 1, "changed": 1, "split": 1}'])
        h = relation("h")
        for columns, item, wanted in (
            ("v", self.scd2.current(h), ["it's"]),
            ("v", self.scd2.current(h, as_owner=True), ["it's"]),
            ("v", self.scd2.asof(h, "'2025-03-09'", as_owner=True), ["A"]),
            ("v", self.scd2.month_end_snapshot(h, "'2025-03-01'", as_owner=True), ["it's"]),
            ("v", self.scd2.between(h, "'2025-03-02'", "'2025-03-03'"), ["A"]),
            ("changed_fields", self.scd2.diff(h, "'2025-03-02'", "'2025-04'"), ["{v}"]),
            ("(version).n", self.scd2.spans(h, "n"), ["5"]),
            ("field, changes", self.scd2.change_counts(h, "v"), ["v|1"]),
            ("count(*)", self.scd2.as_known(h, "now()", key={"id": 1}), ["2"]),
            ("v", self.scd2.asof_known(h, "'2025-04'", "now()"), ["it's"]),
            ("max(reason)", self.scd2.revisions(h) + " r WHERE reason LIKE 'a %' --", ["a slip"]),
        ):
            with self.subTest(item):
                self.assertEqual(sql(f"SELECT {columns} FROM {item} r"), wanted)

        self.scd2.publish("shown", "h", ["id", "v"], rows="all")
        self.scd2.purge("h", "2025-04-01")
        self.scd2.redact("h", {"id": 1}, "v")
        self.assertEqual(sql("SELECT id, v FROM shown"), ["1|"])
        self.scd2.suppress("h", {"id": 1})
        self.scd2.erase("h", [{"id": 1}])
        self.assertEqual(self.summary(), ("unchanged 1", 0))

    def test_dbt_names_and_defaults(self):
        self.load(updated_at="ts", check_cols=["v"], meta={"on_late": "reject"})
        self.assertEqual(
            [self.settings().get(name) for name in ("effective_column", "track", "on_late", "on_schema_change", "lookback")],
            ["ts", ["v"], "reject", "add", None],
        )
        self.load(updated_at="ts", check_cols="all", on_schema_change="fail")
        self.assertEqual([self.settings()[name] for name in ("track", "on_late", "on_schema_change")], [["*"], "error", "error"])
        with self.assertRaisesRegex(CompilerError, "hard_deletes"):
            self.load(updated_at="ts", hard_deletes="yes")
        with self.assertRaisesRegex(CompilerError, "unique_key"):
            self.scd2.track_arguments(node())

    def test_times_that_cannot_be_trusted(self):
        self.load(updated_at="ts")
        sql("UPDATE src SET v = 'B'")
        self.assertEqual(self.summary(updated_at="ts", on_late="ignore"), ("unchanged 1", 0))
        self.assertEqual(self.summary(updated_at="ts", meta={"on_late": "at_load"}), ("changed 1", 1))
        self.assertEqual(sql("SELECT v, _available_from > ts FROM h ORDER BY _available_from"), ["A|f", "B|t"])

    def test_counts_rejects_and_notices(self):
        self.assertEqual(self.load(shape_only=True)["rows"], 0)
        self.assertEqual(self.summary(), ("inserted 1", 1))
        sql("UPDATE src SET id = 2; INSERT INTO src VALUES (2, 'B'); ALTER TABLE src ADD extra int")
        self.assertEqual(self.load(hard_deletes="new_record", on_invalid="reject")["message"], "deleted 1, rejected 2")
        self.assertRegex("\n".join(self.said), r'"extra" is new.*\n.*2 row\(s\) set aside')

    def test_stacked_exports_are_added_up(self):
        self.load(shape_only=True)
        sql("""SELECT "My Tools".scd2_configure('h', '{"export_column": "ts"}')""")
        sql("INSERT INTO src VALUES (1, 'B', 5, '2025-03-02Z'), (1, 'C', 5, '2025-03-03Z'); ALTER TABLE src ADD extra int")
        self.assertEqual(self.summary(), ("inserted 1, changed 2", 3))
        sql("DELETE FROM src WHERE v = 'C'")
        self.assertEqual(self.summary(), ("no rows", 0))
        self.assertRegex("\n".join(self.said), r'^h: .*column "extra" is new.*\nh: .*has no export.*$')

    def test_no_config_is_quietly_overruled(self):
        self.assertEqual(self.summary(dry_run=True), ("dry run: inserted 1", 0))
        with self.assertRaisesRegex(CompilerError, "differ"):
            self.load(meta={"key": "v"})
        for load in self.scd2.load_capture, self.scd2.load_accumulation:
            with self.assertRaisesRegex(CompilerError, "dry_run"):
                load(node(unique_key="id", dry_run=True), relation("kept"), "src", False)

    def test_values_stay_text(self):
        odd = "x'); DROP TABLE src; -- \\' {{ 1 }} %s"
        self.load(deleted_column="v", deleted_values=[odd, 7])
        self.assertEqual(self.settings()["deleted_values"], [odd, "7"])

    def test_a_cte_reads_as_the_history_does(self):
        zone = {"time_zone": "America/Sao_Paulo"}
        self.load(updated_at="ts", **zone)
        sql("UPDATE src SET v = 'B', ts = '2025-04-01 01:00Z'")
        self.load(updated_at="ts", **zone)
        for history in relation("h"), "__dbt__cte__h", relation("__dbt__cte__h", is_cte=True):
            for columns, item, wanted in (
                ("v", self.scd2.asof(history, "'2025-03-31'", **zone), ["B"]),
                ("v", self.scd2.asof(history, "date '2025-03-30' + 1", **zone), ["B"]),
                ("v", self.scd2.asof(history, "'2025-03-31 23:00Z'"), ["A"]),
                ("v", self.scd2.month_end_snapshot(history, "'2025-03'", time_zone="UTC"), ["A"]),
                ("(version).v", self.scd2.snapshots(history, "month", last_day="'2025-04-01'", **zone), ["B", "B"]),
                ("period_end", self.scd2.snapshots(history, "week", changes_only=True, **zone), ["2025-03-02", "2025-04-06"]),
                ("r.v", f"src {self.scd2.join_asof(history, 'r', {'id': 'src.id'}, 'src.ts')} --", ["B"]),
            ):
                with self.subTest(item):
                    self.assertEqual(sorted(sql(f"WITH __dbt__cte__h AS (TABLE h) SELECT {columns} FROM {item} r")), wanted)
        self.assertEqual(sql(f"SELECT new_value FROM {self.scd2.changed_fields(relation('h'), 'v')} r"), ["B"])
        self.assertEqual(sql(f"SELECT v FROM {self.scd2.asof(relation('h', limit=0), 'now()')} r"), [])
        with self.assertRaisesRegex(CompilerError, "time_zone"):
            self.scd2.month_end_snapshot("__dbt__cte__h", "'2025-03'")

    def test_sound(self):
        self.load()
        self.assertEqual(sql(self.scd2.sound(relation("h"))), [])
        sql("UPDATE h SET _available_until = _available_from")
        self.assertEqual(len(sql(self.scd2.sound(relation("h")))), 1)

    def test_guarded_tables(self):
        self.assertEqual(self.scd2.load_accumulation(node(unique_key=["id"]), relation("kept"), "src", False)["message"], "inserted 1")
        self.assertEqual(
            self.scd2.load_capture(node(day="2025-03-01"), relation("daily"), "src", False)["message"], "day 2025-03-01, written 1"
        )
        self.scd2.close_month("book", "src", "2025-03", "n", "ts")
        sql("UPDATE src SET n = 3")
        self.scd2.adjust("book", "src", found_on="2025-04-02")
        self.assertEqual(sql("SELECT n FROM book ORDER BY _booked_month"), ["5", "-2"])

    def test_import_snapshot(self):
        sql("CREATE TABLE old AS SELECT *, timestamp '2025-01-01' AS since, NULL::timestamp AS dbt_valid_to FROM src")
        with self.assertRaisesRegex(CompilerError, "--empty"):
            self.scd2.import_snapshot("old", "h", "UTC")
        self.load(shape_only=True)
        self.scd2.import_snapshot("old", "h", "UTC", layout="dbt", from_column="since")
        self.assertEqual(self.load()["message"], "unchanged 1")


if __name__ == "__main__":
    unittest.main(verbosity=0)
