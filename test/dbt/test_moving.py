"""Moving a snapshot to scd2 and back, and what may go wrong there."""

import unittest

from project import Project


class Moving(unittest.TestCase):
    def setUp(self):
        self.project = Project("moving")
        self.sql = self.project.sql
        self.sql("""DO $$ BEGIN CREATE ROLE dbt_reader; EXCEPTION WHEN duplicate_object THEN END $$;
                    CREATE TABLE src AS SELECT i AS id, 'A'::varchar(3) AS v, timestamp '2024-12-01' AS ts FROM generate_series(1, 3) i""")

    def declare(self, scd2=None, query="select * from public.src", **config):
        config = {"unique_key": "id", "strategy": "timestamp", "updated_at": "ts", "hard_deletes": "new_record", **config}
        self.project.snapshot("snap", query, **config, meta={} if scd2 is None else {"scd2": scd2})

    def run_after(self, change="SELECT", *arguments, fails=False):
        self.sql(f"{change}; UPDATE clock SET now = now + interval '1 day'")
        return self.project.dbt("snapshot", *arguments, fails=fails)

    def rows(self, name="snap"):
        return self.sql(f"SELECT * FROM analytics.{name} s ORDER BY s")

    def relations(self):
        return dict(
            self.sql("SELECT relname, relkind FROM pg_class WHERE relname ~ '^snap' AND relkind IN ('r', 'v') AND relname !~ '_scd2_'")
        )

    def test_all_that_depends_on_it_moves_along(self):
        indexes = [{"columns": ["dbt_scd_id"], "unique": True}, {"columns": ["v", "dbt_valid_to"]}]
        self.declare(indexes=indexes)
        self.run_after()
        self.run_after("DELETE FROM src WHERE id = 1")
        self.sql("""GRANT USAGE ON SCHEMA analytics TO dbt_reader; GRANT SELECT ON analytics.snap TO dbt_reader;
                    COMMENT ON TABLE analytics.snap IS 'it''s kept'; COMMENT ON COLUMN analytics.snap.v IS 'so is this';
                    CREATE VIEW live WITH (security_barrier) AS SELECT id FROM analytics.snap WHERE dbt_valid_to IS NULL AND dbt_is_deleted = 'False';
                    CREATE MATERIALIZED VIEW stuck AS TABLE analytics.snap;
                    CREATE FUNCTION counted() RETURNS bigint BEGIN ATOMIC SELECT count(*) FROM analytics.snap; END""")
        before = self.rows()

        self.declare(True, indexes=indexes, pre_hook={"sql": "select", "transaction": False})
        self.assertRegex(self.run_after(fails=True), r"cannot move with it: function counted\(\), materialized view stuck\.")
        self.assertEqual((self.relations(), self.rows()), ({"snap": "r"}, before))
        self.assertIn("kept as", self.run_after("DROP MATERIALIZED VIEW stuck; DROP FUNCTION counted"))
        self.assertEqual((self.relations(), self.rows()), ({"snap": "v", "snap__history": "r", "snap__before_scd2": "r"}, before))
        self.assertEqual(self.sql("SELECT count(*) FROM pg_indexes WHERE tablename = 'snap__history'"), [(5,)])

        def check_dependents(live):
            self.assertEqual(self.sql("SELECT array_agg(id ORDER BY id) FROM live"), [(live,)])
            self.assertEqual(
                self.sql("""SELECT has_table_privilege('dbt_reader', s, 'SELECT'), obj_description(s), col_description(s, 2), reloptions,
                                   has_table_privilege('dbt_reader', 'analytics.snap__before_scd2', 'SELECT')
                            FROM CAST('analytics.snap' AS regclass) s, pg_class WHERE relname = 'live'"""),
                [(True, "it's kept", "so is this", ["security_barrier=true"], False)],
            )

        self.run_after("DELETE FROM src WHERE id = 2")
        check_dependents([3])
        self.assertEqual(self.project.results()[0]["adapter_response"]["query_id"]["deleted"], 1)
        self.assertEqual(str(self.sql("EXPLAIN SELECT * FROM analytics.snap WHERE dbt_valid_to IS NULL")).count("on snap__history"), 1)
        for write in "DELETE FROM analytics.snap", "DELETE FROM analytics.snap__history":
            self.assertRaisesRegex(Exception, "cannot delete", self.sql, write)
        self.assertIn('"snap__before_scd2" still has', self.project.operation("erase", model="snap", key={"id": 1}))

        self.declare(indexes=indexes[1:])
        self.assertIn("scd2.move_back --args '{snapshot: snap}'", self.run_after(fails=True))
        before = self.rows()
        self.sql("CREATE MATERIALIZED VIEW stuck AS TABLE analytics.snap")
        self.assertIn("view stuck", self.project.operation("move_back", fails=True, snapshot="snap"))
        self.assertEqual(self.relations()["snap"], "v")
        self.sql("DROP MATERIALIZED VIEW stuck")
        self.project.operation("move_back", snapshot="snap")
        self.assertEqual((self.relations()["snap"], self.rows()), ("r", before))
        self.run_after("INSERT INTO src VALUES (4, 'A', '2025-01-01')")
        check_dependents([3, 4])
        self.declare(True)
        self.run_after()
        self.assertIn("snap__before_scd22", self.relations())

    def test_damage_is_refused_until_it_is_repaired(self):
        self.declare()
        self.run_after()
        self.run_after("DELETE FROM src WHERE id = 1")
        self.run_after("INSERT INTO src VALUES (1, 'B', '2024-12-01')")
        self.declare(True)
        self.assertRegex(self.run_after(fails=True), 'damaged.*inverted interval, as of {"id": 1}.*repair: true')
        self.assertEqual(self.relations(), {"snap": "r"})
        self.declare({"repair": True})
        self.run_after()
        self.assertEqual(self.sql("SELECT * FROM scd2_check('analytics.snap__history')"), [])

    def test_edited_deletion_records_are_refused(self):
        self.declare()
        self.run_after()
        self.run_after("DELETE FROM src WHERE id = 1")
        self.declare(True)
        self.assertIn("same rows", self.run_after("UPDATE analytics.snap SET v = 'X' WHERE dbt_is_deleted = 'True'", fails=True))

    def test_a_return_with_an_old_time_is_no_damage(self):
        self.declare(True)
        self.run_after("SELECT", "--empty")
        self.assertEqual(self.rows(), [])
        self.run_after()
        self.run_after("SELECT", "--empty")
        self.run_after("DELETE FROM src WHERE id = 1")
        self.run_after("INSERT INTO src VALUES (1, 'A', '2024-12-01')")
        self.run_after("UPDATE src SET v = 'B', ts = '2024-12-02' WHERE id = 1")
        self.run_after()
        self.assertEqual(
            self.sql(
                "SELECT string_agg(v || to_char(dbt_valid_from, 'MMDD'), ' ' ORDER BY dbt_valid_from), count(DISTINCT dbt_scd_id) FROM analytics.snap WHERE id = 1"
            ),
            [("A1201 A0105 A0106 B0107", 4)],
        )

    def test_corrections_and_suppressions_make_no_versions(self):
        self.declare(True, strategy="check", check_cols=["v"], updated_at=None)
        self.run_after()
        self.project.operation("correct", model="snap", rows={"id": 1, "v": "Z"})
        self.project.operation("suppress", model="snap", key={"id": 2}, columns="v")
        self.project.operation("redact", model="snap", key={"id": 2}, columns="v")
        self.run_after()
        self.run_after("UPDATE src SET v = 'B' WHERE id = 3")
        self.assertEqual([row[:2] for row in self.rows()], [(1, "Z"), (2, None), (3, "A"), (3, "B")])

    def test_the_check_strategy(self):
        query = "select id, v, ts from public.src"
        self.declare({"source_time_zone": "Asia/Tokyo"}, query, strategy="check", check_cols=["v"], updated_at=None)
        self.run_after()
        self.assertIn("same key", self.run_after("INSERT INTO src VALUES (1, 'B', NULL)", fails=True))
        self.project.operation("correct", model="snap", rows={"id": 2, "v": "Z"})
        self.run_after("DELETE FROM src WHERE id = 1; UPDATE src SET ts = NULL")
        self.assertEqual(self.sql("SELECT id, v FROM scd2_asof(NULL::analytics.snap__history, now()) ORDER BY id"), [(2, "Z"), (3, "A")])
        self.assertEqual(len(self.rows()), 4)

    def test_unchanged_rows_are_left_out_only_under_dbts_own_strategies(self):
        def is_spared(change):
            log = self.project.root / "logs/dbt.log"
            before = log.read_text().count("_scd2_unmatched(")
            self.run_after(change)
            return log.read_text().count("_scd2_unmatched(") > before

        # dbt makes a version for a row whose start has been moved back by hand, although its values are the same.
        self.declare()
        self.run_after()
        self.declare(True)
        self.assertTrue(is_spared("UPDATE analytics.snap SET dbt_valid_from = '2020-01-01', dbt_scd_id = 'x' WHERE id = 1"))
        self.assertEqual([row[:2] for row in self.rows()], [(1, "A"), (1, "A"), (2, "A"), (3, "A")])

        self.project.write(
            "macros/strategy.sql",
            """{% macro snapshot_timestamp_strategy(node, old, new, config, exists) %}
                 {{ return(dict(dbt.snapshot_timestamp_strategy(node, old, new, config, exists), row_changed=old ~ '.v <> ' ~ new ~ '.v')) }}
               {% endmacro %}""",
        )
        self.assertFalse(is_spared("UPDATE src SET v = 'B' WHERE id = 2"))
        self.assertEqual(len(self.rows()), 5)

        self.declare(True, strategy="check", check_cols="all", updated_at=None)
        self.assertTrue(is_spared("UPDATE src SET v = 'C' WHERE id = 2"))
        self.assertEqual(len(self.rows()), 6)
        self.assertFalse(is_spared("ALTER TABLE src ADD w text"))
        self.assertEqual(len(self.rows()), 9)

    def test_the_header_runs_once_and_before_the_move(self):
        self.sql("CREATE TABLE runs (n int)")
        config = {"strategy": "check", "check_cols": ["v"], "updated_at": None}
        config["sql_header"] = "set timezone = 'Asia/Tokyo'; insert into public.runs values (1); -- the end"
        self.declare(**config)
        self.run_after()
        self.declare(True, **config)
        self.run_after()
        self.assertEqual(self.sql("SELECT count(*) FROM runs"), [(2,)])
        self.assertEqual(self.sql("SELECT DISTINCT _available_from = '2025-01-02 00:00+09' FROM analytics.snap__history"), [(True,)])

    def test_only_a_repeated_key_is_a_duplicate(self):
        config = {"strategy": "check", "check_cols": ["v"], "updated_at": None}
        self.declare(True, **config)
        self.run_after()
        self.project.operation("correct", model="snap", rows={"id": 1, "v": "Z"})
        self.assertIn("same key", self.run_after("INSERT INTO src VALUES (1, 'B', NULL)", fails=True))
        self.run_after("DELETE FROM src WHERE v = 'B'; ALTER TABLE src ADD unchecked int")
        self.assertEqual([row[:2] for row in self.rows()], [(1, "Z"), (2, "A"), (3, "A")])

        # This source has another value each time that it is read.
        self.sql("CREATE SEQUENCE reads")
        self.declare(
            True, "select id, (array['B', 'A'])[nextval('public.reads')]::varchar(3) as v, ts from public.src where id = 2", **config
        )
        self.run_after()
        self.assertEqual(self.sql("SELECT v FROM analytics.snap WHERE id = 2 AND dbt_valid_to IS NULL"), [("B",)])

    def test_rows_without_a_time_or_a_key(self):
        self.declare(True)
        self.run_after("INSERT INTO src VALUES (4, 'A', NULL), (5, 'A', '2999-01-01')")
        starts = self.sql("SELECT id, dbt_valid_from::text FROM analytics.snap WHERE id > 3 ORDER BY 1")
        self.assertEqual(starts, [(4, "2025-01-02 00:00:00"), (5, "2999-01-01 00:00:00")])
        self.assertIn("null in key column", self.run_after("INSERT INTO src VALUES (NULL, 'A', now())", fails=True))
        self.declare({"max_future": "1 day"})
        self.assertIn("too far in the future", self.run_after("UPDATE src SET id = 6, ts = '2999-01-01' WHERE id IS NULL", fails=True))

    def test_the_line_needs_the_materialization(self):
        (self.project.root / "macros/snapshot.sql").unlink()
        self.declare(True)
        self.run_after()
        self.assertEqual(self.relations(), {"snap": "r"})

    def test_readers_take_its_ref(self):
        self.declare(True)
        self.run_after()
        self.run_after("UPDATE src SET v = 'B', ts = '2024-12-05' WHERE id = 1; DELETE FROM src WHERE id = 2")
        self.project.model("before", """select id, v from {{ scd2.asof(ref('snap'), "'2024-12-03'") }} a""")
        self.project.model("today", "select id, v from {{ scd2.current(ref('snap')) }} c")
        self.project.dbt("run")
        self.assertEqual(self.rows("before"), [(1, "A"), (2, "A"), (3, "A")])
        self.assertEqual(self.rows("today"), [(1, "B"), (3, "A")])

    def test_a_table_of_a_similar_name_is_no_history(self):
        for name in "h", "h__history", "snap__history":
            self.project.model(name, f"select id, '{name}' as v from public.src", materialized="scd2", unique_key="id")
        self.project.model("now", "select distinct v from {{ scd2.current(ref('h')) }} c")
        self.project.dbt("run")
        self.assertEqual(self.sql("TABLE analytics.now"), [("h",)])
        self.declare()
        self.run_after()
        self.declare(True)
        self.assertIn("needs the name", self.run_after(fails=True))

    def test_a_table_that_was_worked_on(self):
        query = "select * from public.src {% if execute and load_relation(this) %} where exists (select from {{ this }}) {% endif %}"
        indexes = [{"columns": ["dbt_valid_from desc"]}]
        self.sql("ALTER TABLE src ALTER v TYPE char(2)")
        self.declare(None, query, indexes=indexes)
        self.run_after()
        self.declare({"current_view": "analytics.now"}, query, indexes=indexes)
        self.sql("ALTER TABLE analytics.snap OWNER TO dbt_reader")
        self.assertIn("default of column n", self.run_after("ALTER TABLE analytics.snap ADD n serial", fails=True))
        self.sql("ALTER TABLE analytics.snap DROP n; GRANT ALL ON SCHEMA analytics TO dbt_reader")
        self.assertNotIn("_deleted", self.run_after())

        self.sql(
            "COMMENT ON VIEW analytics.snap IS 'kept'; CREATE VIEW reader AS SELECT * FROM scd2_asof(NULL::analytics.snap__history, now())"
        )
        self.assertIn("would go stale: reader.", self.project.operation("move_back", fails=True, snapshot="snap"))
        self.assertIn(
            "views on it: reader.", self.run_after("ALTER TABLE src ALTER v TYPE char(6); UPDATE src SET v = 'longer', ts = '2025-01-01'")
        )
        self.assertEqual(
            self.sql(
                "SELECT relowner::regrole::text, obj_description(oid), (SELECT max(v) FROM analytics.now) FROM pg_class WHERE relname = 'snap'"
            ),
            [("dbt_reader", "kept", "longer")],
        )

        self.project.operation("suppress", model="snap", key={"id": 1})
        self.assertIn("no longer hold", self.project.operation("move_back", snapshot="snap"))
        self.run_after()
        self.assertEqual(self.project.operation("erase", model="snap", key={"id": 2}).count("still has"), 3)

    def test_settings(self):
        self.sql("INSERT INTO src SELECT i, 'A', '2024-12-01' FROM generate_series(4, 300) i")
        self.declare({"max_deleted": 0.25, "allow_empty": False, "renamed": {"v": "w"}}, "select id, v, ts from public.src")
        self.run_after()
        self.assertIn("would delete 200 of its 300", self.run_after("DELETE FROM src WHERE id > 100", fails=True))
        self.assertIn("is empty", self.run_after("DELETE FROM src", fails=True))
        self.declare({"renamed": {"v": "w"}}, "select id, v as w, ts from public.src")
        self.run_after()
        self.assertEqual(self.sql("SELECT count(w), count(*) FROM analytics.snap"), [(600, 600)])

        for scd2, config, message in (
            ({"timezone": "UTC"}, {}, "Did you mean time_zone?"),
            ("yes", {}, "must be true, false or a map"),
            ({"source_time_zone": "Asia/Tokyo"}, {}, "To change source_time_zone"),
            (True, {"unique_key": "w"}, "cannot change its unique_key"),
            (True, {"unique_key": "id + 1"}, "cannot change its unique_key"),
            (True, {"hard_deletes": "invalidate"}, "cannot change its hard_deletes"),
        ):
            self.declare(scd2, "select id, v as w, ts from public.src", **config)
            self.assertIn(message, self.run_after(fails=True))

    def test_lengthening_and_a_lost_view(self):
        self.declare(True)
        self.run_after()
        self.sql("GRANT SELECT ON analytics.snap TO dbt_reader; CREATE VIEW above AS TABLE analytics.snap")
        self.assertIn(
            "drops the views on it: above",
            self.run_after("ALTER TABLE src ALTER v TYPE varchar(9); UPDATE src SET v = 'longer', ts = '2025-01-01'"),
        )
        self.assertEqual(
            self.sql("SELECT max(v), has_table_privilege('dbt_reader', 'analytics.snap', 'SELECT') FROM analytics.snap"), [("longer", True)]
        )
        before = self.rows()
        self.run_after("DROP VIEW analytics.snap")
        self.assertEqual(self.rows(), before)
