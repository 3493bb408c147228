# Merges of one history queue, and readers do not wait for them.

setup
{
  CREATE TABLE src AS SELECT 1 AS id, 'A' AS v;
  CREATE TABLE changed AS SELECT 1 AS id, 'B' AS v;
  CREATE TABLE other AS SELECT 2 AS id, 'A' AS v;
  CREATE TABLE wider AS SELECT 1 AS id, 'A' AS v, 1 AS extra;
  CREATE TABLE parted (LIKE src) PARTITION BY LIST (v);
  CREATE TABLE part PARTITION OF parted DEFAULT;
  CREATE TABLE source (LIKE src) PARTITION BY LIST (v);
  CREATE TABLE part_of_source PARTITION OF source DEFAULT;
  CREATE VIEW viewed AS TABLE source;
  DO $$ BEGIN
    PERFORM scd2_track('h', 'src', ARRAY['id']), scd2_track('parted', 'src', ARRAY['id']);
    PERFORM scd2_merge('h', 'src');
  END $$;
}

teardown
{
  SET client_min_messages = warning;
  DROP TABLE IF EXISTS h, parted, fresh, source, src, changed, other, wider CASCADE;
}

session first
setup { BEGIN; }
step change1 { SELECT changed FROM scd2_merge('h', 'changed'); }
step insert1 { SELECT inserted FROM scd2_merge('parted', 'src'); }
step widen1 { SELECT changed FROM scd2_merge('h', 'wider'); }
step reload1 { TRUNCATE part_of_source; INSERT INTO part_of_source TABLE src; }
step rewrite1 { ALTER TABLE h ADD noise float8 DEFAULT random(); }
step track1 { SELECT scd2_track('fresh', 'src', ARRAY['id']); }
step hold1 { SELECT count(*) FROM h; }
step commit1 { COMMIT; }
step abort1 { ROLLBACK; }

session second
step repeatable2 { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM src; }
step serializable2 { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM src; }
step change2 { SELECT changed, unchanged FROM scd2_merge('h', 'changed'); }
step complete2 { SELECT inserted, deleted FROM scd2_merge('h', 'other', complete => true); }
step insert2 { SELECT inserted, changed FROM scd2_merge('parted', 'changed'); }
step viewed2 { SELECT deleted, unchanged FROM scd2_merge('h', 'viewed', complete => true, allow_empty => true); }
step widen2 { SELECT changed FROM scd2_merge('h', 'wider'); }
step track2 { SELECT scd2_track('fresh', 'src', ARRAY['id']); }
step end2 { COMMIT; }

session reader
step read { SELECT id, v, _deleted, _available_until IS NULL AS open FROM h ORDER BY id, _available_from; }
step read_view { SELECT id, v FROM h_current; }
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
# A table that was truncated or rewritten since the snapshot is not taken for empty.
permutation reload1 viewed2 commit1
permutation repeatable2 reload1 viewed2 commit1 end2
permutation repeatable2 rewrite1 commit1 change2 end2
# A reader of the view waits for a load that adds a column, without a deadlock.
permutation hold1 widen2 read_view commit1
# Of two first calls of scd2_track, the second finds the table.
permutation track1 track2 commit1
