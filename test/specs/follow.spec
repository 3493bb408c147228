# A load that changes a column's type, among readers and other writers.

setup
{
  CREATE TABLE numbers AS SELECT 1 AS id, 5 AS v;
  CREATE TABLE texts AS SELECT 2 AS id, 'x' AS v;
  CREATE TABLE staging (LIKE numbers);
  DO $$ BEGIN
    PERFORM scd2_track('h', 'numbers', ARRAY['id'], on_schema_change => 'follow');
    PERFORM scd2_merge('h', 'numbers');
    PERFORM scd2_attach('h', 'staging');
  END $$;
}

teardown
{
  SET client_min_messages = warning;
  DROP TABLE h, numbers, texts, staging CASCADE;
}

session first
setup { SET client_min_messages = warning; BEGIN; }
step hold1 { SELECT count(*) FROM h; }
step texts1 { SELECT inserted FROM scd2_merge('h', 'texts'); }
step commit1 { COMMIT; }

session second
setup { SET client_min_messages = warning; }
step texts2 { SELECT inserted FROM scd2_merge('h', 'texts'); }
step insert2 { INSERT INTO staging SELECT 3, count(*) FROM staging; }

session reader
step read { SELECT id, v, pg_typeof(v) FROM h_current ORDER BY id; }

# A reader of the view waits for it without a deadlock, and finds the new view.
permutation hold1 texts2 read commit1
# A trigger that waited drops its plans, and does not narrow the column past the new value.
permutation insert2 texts1 insert2 commit1 read
