"""What of the package needs dbt itself to show: its config, its console, and an older extension."""

import unittest

from project import Project

SOURCE = "CREATE TABLE src AS SELECT 1 AS id, 'A' AS v, timestamptz '2025-03-01 12:00Z' AS ts"
QUERY = "select * from public.src"


class Models(unittest.TestCase):
    def settings(self, project, name="h"):
        return project.sql(f"SELECT settings FROM scd2_tables WHERE history = 'analytics.{name}'::regclass")[0][0]

    def test_no_config_is_lost(self):
        project = Project("models")
        project.sql(SOURCE)
        project.configure(
            {"state_modified_compare_more_unrendered_values": True},
            models={"test": {"+meta": {"time_zone": "UTC"}, "+on_schema_change": "append_new_columns"}},
        )
        project.write("macros/m.sql", "{% macro m() %}{{ config(lookback='2 hours', on_schema_change='ignore') }}{% endmacro %}")
        history = {"materialized": "scd2", "unique_key": "id"}
        project.model(
            "h", "{{ m() }} " + QUERY, **history, watermark_column="ts", time_zone="Asia/Tokyo", hard_delete="invalidate", protect=True
        )
        project.model("own", QUERY, **history, time_zone="Asia/Tokyo", meta={"scd2": {"time_zone": "Asia/Dubai", "audit": True}})
        project.model("kept", QUERY, materialized="scd2_accumulate", unique_key="id", meta={"scd2": {"protect": True}})
        output = project.dbt("run")
        self.assertRegex(output, 'h has time_zone twice: "UTC" under meta.*"Asia/Tokyo" directly')
        self.assertIn("hard_delete is ignored. Did you mean hard_deletes?", output)
        self.assertIn("protect is ignored", output)
        self.assertEqual(output.count("ignored") + output.count("twice"), 3)
        self.assertEqual([self.settings(project)[name] for name in ("lookback", "on_schema_change")], ["2 hours", "ignore"])
        self.assertEqual(self.settings(project, "own")["time_zone"], "Asia/Dubai")
        self.assertEqual(project.sql("SELECT history::text FROM scd2_status WHERE protected"), [("analytics.kept",)])

        project.model("own", QUERY, **history, meta={"scd2": {"protected": True}})
        self.assertIn("It takes: allow_empty, at, audit", project.dbt("run", "-s", "own", fails=True))

    def test_a_loader_a_rename_and_a_warning(self):
        project = Project("models")
        project.sql("""CREATE TABLE src AS SELECT 1 AS id, 'A' AS v, 'c' AS __op, 1740830400000 AS __source_ts_ms, 'false' AS __deleted""")
        history = {"materialized": "scd2", "unique_key": "id"}
        project.model("h", QUERY, **history, meta={"scd2": {"loader": "debezium"}})
        project.dbt("run")
        project.sql("ALTER TABLE src RENAME v TO w; INSERT INTO src VALUES (1, NULL, 'd', 1740830400000 + 1, 'true')")
        project.model("h", QUERY, **history, meta={"scd2": {"loader": "debezium", "renamed": {"v": "w"}}})
        project.dbt("run")
        self.assertEqual(project.sql("SELECT w, _deleted FROM analytics.h ORDER BY _available_from"), [("A", False), ("A", True)])
        self.assertEqual(project.results()[0]["adapter_response"]["query_id"]["deleted"], 1)

        project.model("ahead", "select 1 as id, localtimestamp + interval '9 days' as ts", **history, watermark_column="ts")
        self.assertIn("ahead of the clock", project.dbt("run", "-s", "ahead"))
        project.dbt("--warn-error", "run", "-s", "ahead", fails=True)

    def test_an_extension_of_release_1_0(self):
        project = Project("models", version="1.0")
        project.sql(SOURCE)
        project.model("h", QUERY, materialized="scd2", unique_key="id", meta={"scd2": {"time_zone": "Asia/Tokyo"}})
        project.model("now", "select * from {{ scd2.current(ref('h')) }} c")
        project.dbt("run")
        self.assertEqual(project.sql("SELECT v FROM analytics.now"), [("A",)])

        project.model("protected", QUERY, materialized="scd2", unique_key="id", meta={"scd2": {"protect": True}})
        project.model("spans", "select * from {{ scd2.spans(ref('h'), 'v') }} s")
        project.snapshot("snap", QUERY, unique_key="id", strategy="check", check_cols="all", meta={"scd2": True})
        project.dbt("build", fails=True)
        self.assertEqual(
            sum("of the extension scd2, and this database has 1.0" in (result["message"] or "") for result in project.results()), 3
        )
        project.sql("ALTER EXTENSION scd2 UPDATE TO '1.1'")
        self.assertRegex(project.dbt("build", fails=True), "needs version 1.1.1 of the extension.* ERROR=1 ")
        project.sql("ALTER EXTENSION scd2 UPDATE")
        project.dbt("build")
