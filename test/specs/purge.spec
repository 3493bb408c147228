# A purge queues with loads and triggers, which then go by its cut-off.  Readers do not wait.

setup
{
  CREATE TABLE src AS SELECT 1 AS id, v, make_date(2025, 1, day) AS ts FROM (VALUES ('A', 1), ('B', 5)) r (v, day);
  CREATE TABLE staging (LIKE src);
  DO $$ BEGIN
    PERFORM scd2_merge(scd2_track('h', 'src', ARRAY['id'], effective_column => 'ts', on_late => 'restate'), 'src');
    PERFORM scd2_attach('h', 'staging');
  END $$;
}

teardown
{
  SET client_min_messages = warning;
  DROP TABLE staging, h, src CASCADE;
}

session purger
step begin1 { BEGIN; }
step repeatable1 { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM src; }
step purge1 { SELECT versions FROM scd2_purge('h', '2025-01-10'); }
step commit1 { COMMIT; }
step abort1 { ROLLBACK; }

session writer
step begin2 { BEGIN; }
step repeatable2 { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM src; }
step reload2 { SELECT unchanged FROM scd2_merge('h', 'src'); }
step repeat2 { INSERT INTO staging VALUES (1, 'B', '2025-01-05'); }
step old2 { INSERT INTO staging VALUES (1, 'X', '2025-01-03'); }
step change2 { INSERT INTO staging VALUES (1, 'C', '2025-01-07'); }
step commit2 { COMMIT; }

session reader
step read { SELECT string_agg(v, ' ' ORDER BY _available_from) AS versions FROM h; }

permutation begin1 purge1 reload2 read commit1 read
# The trigger has described the history before the purge.
permutation repeat2 begin1 purge1 old2 commit1 read
permutation repeat2 begin1 purge1 old2 abort1 read
# The purge sees what the trigger committed.
permutation begin2 change2 purge1 commit2 read
# With an older snapshot, either must try again.
permutation repeatable1 change2 purge1 commit1 read
permutation repeatable2 purge1 old2 commit2 read
permutation repeatable2 purge1 reload2 commit2 read
