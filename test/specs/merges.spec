# Merges of one history queue, and readers do not wait for them.

setup
{
  CREATE TABLE src AS SELECT 1 AS id, 'A' AS v;
  CREATE TABLE changed AS SELECT 1 AS id, 'B' AS v;
  CREATE TABLE other AS SELECT 2 AS id, 'A' AS v;
  CREATE TABLE wider AS SELECT 1 AS id, 'A' AS v, 1 AS extra;
  CREATE TABLE parted (LIKE src) PARTITION BY LIST (v);
  CREATE TABLE part PARTITION OF parted DEFAULT;
  DO $$ BEGIN
    PERFORM scd2_track('h', 'src', ARRAY['id']), scd2_track('parted', 'src', ARRAY['id']);
    PERFORM scd2_merge('h', 'src');
  END $$;
}

teardown
{
  SET client_min_messages = warning;
  DROP TABLE h, parted, src, changed, other, wider CASCADE;
}

session first
setup { BEGIN; }
step change1 { SELECT changed FROM scd2_merge('h', 'changed'); }
step insert1 { SELECT inserted FROM scd2_merge('parted', 'src'); }
step widen1 { SELECT changed FROM scd2_merge('h', 'wider'); }
step commit1 { COMMIT; }
step abort1 { ROLLBACK; }

session second
step repeatable2 { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM src; }
step serializable2 { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM src; }
step change2 { SELECT changed, unchanged FROM scd2_merge('h', 'changed'); }
step complete2 { SELECT inserted, deleted FROM scd2_merge('h', 'other', complete => true); }
step insert2 { SELECT inserted, changed FROM scd2_merge('parted', 'changed'); }
step end2 { COMMIT; }

session reader
step read { SELECT id, v, _deleted, _available_until IS NULL AS open FROM h ORDER BY id, _available_from; }
step read_parted { SELECT id, v, _available_until IS NULL AS open FROM parted ORDER BY _available_from; }
step runs { SELECT run_id, at > lag(at) OVER (ORDER BY run_id) AS later FROM scd2_runs WHERE history = 'h'::regclass; }

# The same change from two connections makes one version.
permutation change1 change2 read commit1 read runs
permutation change1 change2 abort1 read
# The second sees what the first committed.
permutation change1 complete2 commit1 read
# No unique index guards this one.
permutation insert1 insert2 commit1 read_parted
# One that waits does not block one that adds a column.
permutation change1 change2 widen1 commit1 read
# With an older snapshot, the second must try again.
permutation repeatable2 change1 complete2 commit1 end2 read
permutation serializable2 insert1 commit1 insert2 end2 read_parted
