# A rename, a change of key and a change of clock queue with merges and triggers, and
# leave none of their rows behind.

setup
{
    CREATE SCHEMA reshaping;
    SET search_path = reshaping, public;
    CREATE TABLE src AS SELECT 1 AS id, 'A' AS v, 7 AS code, timestamptz '2100-01-01' AS ts;
    CREATE TABLE staging (LIKE src);
    SELECT scd2_track('h', 'src', ARRAY['id'], ignore => ARRAY['ts'], max_future => '1000 years') IS NULL;
    SELECT inserted FROM scd2_attach('h', 'staging');
    INSERT INTO staging VALUES (9, 'Z', 9, '2100-01-01');
    CREATE VIEW renamed AS SELECT id, v AS w, code, ts FROM src;
}

teardown
{
    SET client_min_messages = warning;
    DROP SCHEMA reshaping CASCADE;
}

session owner
setup           { SET search_path = reshaping, public; SET client_min_messages = error; }
step begin      { BEGIN; }
step snapshot   { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM src; }
step rename     { SELECT scd2_rename_column('h', 'v', 'w'); }
step rekey      { SELECT scd2_rekey('h', ARRAY['code']); }
step clock      { SELECT scd2_configure('h', jsonb_build_object('effective_column', 'ts')) ->> 'effective_column' AS clock; }
step commit     { COMMIT; }

session writer
setup           { SET search_path = reshaping, public; SET client_min_messages = error; }
step start      { BEGIN; }
step merge      { SELECT inserted FROM scd2_merge('h', 'renamed'); }
step insert     { INSERT INTO staging VALUES (2, 'B', 9, '2100-01-01'); }
step end        { COMMIT; }

session reader
setup           { SET search_path = reshaping, public; }
step rows       { SELECT id, code, _available_from = ts AS at_ts, _available_until IS NULL AS is_open FROM h ORDER BY _available_from, id; }
step names      { SELECT id, w FROM h_current ORDER BY id; }

# The merge adds the new name first, or finds it there.
permutation start merge rename end names
permutation begin rename merge commit names

# The trigger's row makes the key unsound, or is loaded under it.
permutation start insert rekey end rows
permutation begin rekey insert commit rows

permutation begin clock insert commit rows

# The snapshot misses the trigger's row.
permutation snapshot insert rekey commit
