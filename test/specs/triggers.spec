# Triggers lock entities, not the history.  Every case runs at each isolation level.
# "h" is written directly, and "checked" by statements.  "parted" can have no unique index.

setup
{
  CREATE TABLE stg (id int, v text);
  CREATE TABLE to_checked (LIKE stg);
  CREATE TABLE to_parted (LIKE stg);
  CREATE TABLE events (LIKE stg, ts date);
  CREATE TABLE mirrored (LIKE events, PRIMARY KEY (id));
  CREATE TABLE export AS SELECT 1 AS id, 'M' AS v UNION ALL SELECT 3, 'M';
  CREATE TABLE checked (LIKE stg, CHECK (v <> ''));
  CREATE TABLE parted (LIKE stg) PARTITION BY LIST (v);
  CREATE TABLE part PARTITION OF parted DEFAULT;
  INSERT INTO stg VALUES (1, 'A'), (2, 'A');
  INSERT INTO events VALUES (1, 'A', '2025-01-05');
  INSERT INTO mirrored TABLE events;
  DO $$ BEGIN
    PERFORM scd2_track(name, 'stg', ARRAY['id']) FROM unnest(ARRAY['h', 'checked', 'parted']) name;
    PERFORM scd2_track(name, 'events', ARRAY['id'], effective_column => 'ts', on_late => 'restate') FROM unnest(ARRAY['e', 'm']) name;
    PERFORM scd2_attach('h'::text::regclass, 'stg'), scd2_attach('checked', 'to_checked'), scd2_attach('parted', 'to_parted'),
            scd2_attach('e'::text::regclass, 'events'), scd2_attach('m'::text::regclass, 'mirrored', true);
  END $$;
  CREATE VIEW versions AS
  SELECT name, id, string_agg(CASE WHEN _deleted THEN '-' ELSE v END, ' ' ORDER BY _available_from) AS versions,
         bool_and(_available_until IS NOT DISTINCT FROM next) AS tiled
  FROM (SELECT *, lead(_available_from) OVER (PARTITION BY name, id ORDER BY _available_from) AS next
        FROM (SELECT 'h' AS name, id, v, _deleted, _available_from, _available_until FROM h
              UNION ALL SELECT 'checked', id, v, _deleted, _available_from, _available_until FROM checked
              UNION ALL SELECT 'parted', id, v, _deleted, _available_from, _available_until FROM parted
              UNION ALL SELECT 'e', id, v, _deleted, _available_from, _available_until FROM e
              UNION ALL SELECT 'm', id, v, _deleted, _available_from, _available_until FROM m) a) b
  GROUP BY name, id;
}

teardown
{
  SET client_min_messages = warning;
  DROP TABLE stg, to_checked, to_parted, events, mirrored, export, h, checked, parted, e, m CASCADE;
}

session first
step begin1 { BEGIN; }
step serializable1 { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step known1 { INSERT INTO stg VALUES (1, 'B'); }
step same1 { INSERT INTO stg VALUES (1, 'A'), (2, 'A'); }
step new1 { INSERT INTO stg VALUES (3, 'B'); }
step checked1 { INSERT INTO to_checked VALUES (3, 'B'); }
step parted1 { INSERT INTO to_parted VALUES (3, 'B'); }
step quiet1 { INSERT INTO events VALUES (1, 'A', '2025-01-15'); }
step delete1 { DELETE FROM mirrored; }
step mirror1 { INSERT INTO mirrored VALUES (2, 'A', '2025-01-05'); }
step merge1 { SELECT FROM scd2_merge('h', 'export'); }
step commit1 { COMMIT; }
step abort1 { ROLLBACK; }

session second
step committed2 { BEGIN; SELECT; }
step repeatable2 { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT; }
step serializable2 { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT; }
step others2 { INSERT INTO stg VALUES (2, 'C'), (4, 'C'); }
step known2 { INSERT INTO stg VALUES (1, 'C'); }
step again2 { INSERT INTO stg VALUES (1, 'D'); }
step back2 { INSERT INTO stg VALUES (1, 'A'); }
step new2 { INSERT INTO stg VALUES (3, 'C'); }
step checked2 { INSERT INTO to_checked VALUES (3, 'C'); }
step parted2 { INSERT INTO to_parted VALUES (3, 'C'); }
step late2 { INSERT INTO events VALUES (1, 'B', '2025-01-12'); }
step return2 { INSERT INTO mirrored VALUES (1, 'A', '2025-01-05'); }
step truncate2 { TRUNCATE mirrored; }
step merge2 { SELECT FROM scd2_merge('h', 'export'); }
step commit2 { COMMIT; }

session third
step show { SELECT string_agg(format('%s.%s: %s', name, id, versions), '; ' ORDER BY name, id) AS versions, bool_and(tiled) AS tiled FROM versions WHERE versions <> 'A'; }

# Writers of different entities neither wait nor fail.
permutation serializable1 known1 new1 committed2 others2 commit2 commit1 show
permutation serializable1 known1 new1 repeatable2 others2 commit2 commit1 show
permutation serializable1 known1 new1 serializable2 others2 commit2 commit1 show

# Two writers of a known entity, also if the second brings the value that it sees.
permutation begin1 known1 committed2 known2 commit1 commit2 show
permutation begin1 known1 repeatable2 known2 commit1 commit2 show
permutation begin1 known1 serializable2 known2 commit1 commit2 show
permutation begin1 known1 committed2 back2 commit1 commit2 show
permutation begin1 known1 repeatable2 back2 commit1 commit2 show
permutation begin1 known1 serializable2 back2 commit1 commit2 show
permutation begin1 known1 committed2 known2 abort1 commit2 show
permutation begin1 known1 repeatable2 known2 abort1 commit2 show
permutation begin1 known1 serializable2 known2 abort1 commit2 show

# A lock that changed nothing is no conflict.
permutation begin1 same1 committed2 known2 commit1 commit2 show
permutation begin1 same1 repeatable2 known2 commit1 commit2 show
permutation begin1 same1 serializable2 known2 commit1 commit2 show

# Two writers of a new entity.
permutation begin1 new1 committed2 new2 commit1 commit2 show
permutation begin1 new1 repeatable2 new2 commit1 commit2 show
permutation begin1 new1 serializable2 new2 commit1 commit2 show
permutation begin1 new1 committed2 new2 abort1 commit2 show
permutation begin1 new1 repeatable2 new2 abort1 commit2 show
permutation begin1 new1 serializable2 new2 abort1 commit2 show
permutation begin1 checked1 committed2 checked2 commit1 commit2 show
permutation begin1 checked1 repeatable2 checked2 commit1 commit2 show
permutation begin1 checked1 serializable2 checked2 commit1 commit2 show
permutation begin1 parted1 committed2 parted2 commit1 commit2 show
permutation begin1 parted1 repeatable2 parted2 commit1 commit2 show
permutation begin1 parted1 serializable2 parted2 commit1 commit2 show

# An older transaction that writes last has the last word, and still makes one version.
permutation committed2 known1 known2 again2 commit2 show
permutation repeatable2 known1 known2 again2 commit2 show
permutation serializable2 known1 known2 again2 commit2 show
permutation committed2 delete1 return2 commit2 show
permutation repeatable2 delete1 return2 commit2 show
permutation serializable2 delete1 return2 commit2 show

# An event that made no version still counts.
permutation begin1 quiet1 committed2 late2 commit1 commit2 show
permutation begin1 quiet1 repeatable2 late2 commit1 commit2 show
permutation begin1 quiet1 serializable2 late2 commit1 commit2 show

# TRUNCATE deletes rows that the snapshot does not show.
permutation committed2 mirror1 truncate2 commit2 show
permutation repeatable2 mirror1 truncate2 commit2 show
permutation serializable2 mirror1 truncate2 commit2 show

# A trigger beside a merge, either way round.
permutation begin1 merge1 committed2 known2 commit1 commit2 show
permutation begin1 merge1 repeatable2 known2 commit1 commit2 show
permutation begin1 merge1 serializable2 known2 commit1 commit2 show
permutation begin1 known1 committed2 merge2 commit1 commit2 show
permutation begin1 known1 repeatable2 merge2 commit1 commit2 show
permutation begin1 known1 serializable2 merge2 commit1 commit2 show
permutation begin1 new1 committed2 merge2 commit1 commit2 show
permutation begin1 new1 repeatable2 merge2 commit1 commit2 show
permutation begin1 new1 serializable2 merge2 commit1 commit2 show
