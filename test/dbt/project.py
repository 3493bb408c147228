"""A throwaway dbt project with the scd2 package, on the database that libpq's variables name."""

import contextlib
import io
import json
import os
import shutil
import tempfile
from pathlib import Path

import psycopg2
from dbt.cli.main import dbtRunner

PACKAGE = Path(__file__).parent.parent.parent / "dbt"

# The test sets the time of a run, so that two snapshots get the same.
CLOCK = "{% macro postgres__snapshot_get_time() %}(select now from public.clock){% endmacro %}"


class Project:
    def __init__(self, database, zone="UTC", version="1.1.1"):
        self.connect("postgres")
        self.sql(f"DROP DATABASE IF EXISTS {database} WITH (FORCE)")
        self.sql(f"CREATE DATABASE {database}")
        self.sql(f"ALTER DATABASE {database} SET timezone = '{zone}'")
        self.connect(database)
        self.sql(f"CREATE EXTENSION scd2 VERSION '{version}'; CREATE TABLE clock AS SELECT timestamp '2025-01-01' AS now")
        os.environ["PGDATABASE"] = database

        self.root = Path(tempfile.mkdtemp(dir=os.environ.get("SANDBOX")))
        self.output = ""
        shutil.copytree(PACKAGE, self.root / "dbt_packages/scd2", ignore=shutil.ignore_patterns("example"))
        shutil.copy(PACKAGE / "example/profiles.yml", self.root)
        self.configure()
        self.write("macros/clock.sql", CLOCK)
        self.write("macros/snapshot.sql", (PACKAGE / "example/macros/snapshot.sql").read_text())

    def connect(self, database):
        self.connection = psycopg2.connect(dbname=database)
        self.connection.autocommit = True

    def configure(self, flags=None, **more):
        flags = {"send_anonymous_usage_stats": False, **(flags or {})}
        self.write("dbt_project.yml", json.dumps({"name": "test", "profile": "brokerage", "flags": flags, **more}))

    def sql(self, query):
        with self.connection.cursor() as cursor:
            cursor.execute(query)
            return cursor.fetchall() if cursor.description else None

    def write(self, path, text):
        (self.root / path).parent.mkdir(exist_ok=True)
        (self.root / path).write_text(text)

    def snapshot(self, name, query, **config):
        self.write(f"snapshots/{name}.sql", f"{{% snapshot {name} %}} {{{{ config(**{config!r}) }}}} {query} {{% endsnapshot %}}")

    def model(self, name, query, **config):
        arguments = ", ".join(f"{key}={value!r}" for key, value in config.items())
        self.write(f"models/{name}.sql", f"{{{{ config({arguments}) }}}} {query}" if config else query)

    def dbt(self, *arguments, fails=False):
        """Runs dbt, and returns what it printed, on one line."""
        printed = io.StringIO()
        with contextlib.redirect_stdout(printed):
            result = dbtRunner().invoke([*arguments, "--no-use-colors", "--project-dir", str(self.root), "--profiles-dir", str(self.root)])
        self.output = " ".join(f"{printed.getvalue()} {result.exception or ''}".split())
        if result.success == fails:
            raise AssertionError(f"dbt {' '.join(arguments)} {'passed' if fails else 'failed'}:\n{printed.getvalue()}{result.exception}")
        return self.output

    def operation(self, name, fails=False, **arguments):
        return self.dbt("run-operation", f"scd2.{name}", "--args", json.dumps(arguments), fails=fails)

    def results(self):
        return json.loads((self.root / "target/run_results.json").read_text())["results"]
