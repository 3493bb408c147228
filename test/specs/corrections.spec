# A correction and a trigger take turns, and neither works from what the other has replaced.

setup
{
  CREATE TABLE staging AS SELECT 1 AS id, 'A' AS v, 1 AS n;
  DO $$ BEGIN PERFORM scd2_attach(scd2_track('h', 'staging', ARRAY['id']), 'staging'); END $$;
}

teardown
{
  SET client_min_messages = warning;
  DROP TABLE h, staging CASCADE;
}

session corrector
step begin1 { BEGIN; }
step repeatable1 { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM h; }
step correct1 { SELECT changed FROM scd2_correct('h', jsonb_build_object('id', 1, 'v', 'X')); }
step commit1 { COMMIT; }

session writer
step begin2 { BEGIN; }
step repeatable2 { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM h; }
step write2 { UPDATE staging SET n = n + 1; }
step commit2 { COMMIT; }
step show2 { SELECT v, n FROM h ORDER BY _available_from; }

# The writer has described the history before it had a corrections table.
permutation write2 begin1 correct1 write2 commit1 show2
permutation begin2 write2 correct1 commit2 show2
permutation repeatable2 correct1 write2 commit2 show2
permutation repeatable1 write2 correct1 commit1 show2
