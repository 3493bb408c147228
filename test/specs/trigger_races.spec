# An entity that another writer brings between the probe and the insert is decided again.
# The first holds the second there by locking the sequence of _version_id.

setup
{
  CREATE TABLE events (id int, v text, ts date);
  CREATE TABLE to_checked (LIKE events);
  CREATE TABLE checked (LIKE events, CHECK (v <> ''));
  INSERT INTO events VALUES (9, 'A', '2025-01-01');
  INSERT INTO to_checked TABLE events;
  DO $$ BEGIN
    PERFORM scd2_track(name, 'events', ARRAY['id'], effective_column => 'ts', on_late => 'restate') FROM unnest(ARRAY['h', 'checked']) name;
    PERFORM scd2_attach('h'::text::regclass, 'events'), scd2_attach('checked', 'to_checked');
  END $$;
}

teardown
{
  SET client_min_messages = warning;
  DROP TABLE IF EXISTS events, to_checked, h, checked CASCADE;
}

session first
setup { BEGIN; }
step gate1 { ALTER SEQUENCE h__version_id_seq CACHE 1; ALTER SEQUENCE checked__version_id_seq CACHE 1; }
step checked1 { INSERT INTO to_checked VALUES (1, 'B', '2025-01-12'); }
step plain1 { INSERT INTO events VALUES (1, 'B', '2025-01-12'); }
step both1 { INSERT INTO events VALUES (1, 'B', '2025-01-12'), (9, 'C', '2025-01-12'); }
step extra1 { INSERT INTO events VALUES (1, 'A', '2025-01-05', 1); }
step drop1 { DROP TABLE events; }
step commit1 { COMMIT; }
step abort1 { ROLLBACK; }

session second
setup { BEGIN; SET LOCAL client_min_messages = warning; }
step repeatable2 { SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; }
step plain2 { INSERT INTO events VALUES (0, 'A', '2025-01-05'), (1, 'A', '2025-01-05'), (1, 'A', '2025-01-15'), (1, 'C', '2025-01-20'), (2, 'A', '2025-01-05'), (9, 'B', '2025-01-05'); }
step checked2 { INSERT INTO to_checked VALUES (0, 'A', '2025-01-05'), (1, 'A', '2025-01-05'), (1, 'A', '2025-01-15'), (1, 'C', '2025-01-20'), (2, 'A', '2025-01-05'), (9, 'B', '2025-01-05'); }
step extra2 { INSERT INTO events VALUES (2, 'A', '2025-01-05', 2); }
step merge2 { SELECT unchanged FROM scd2_merge('h', 'to_checked'); }
step commit2 { COMMIT; }

session third
step hold { BEGIN; SELECT FROM h FOR NO KEY UPDATE; }
step release { COMMIT; }
step alter { ALTER TABLE events ADD extra int; }
step show { SELECT id, string_agg(v || extract(day FROM _available_from AT TIME ZONE 'UTC'), ' ' ORDER BY _available_from) AS versions FROM (SELECT id, v, _available_from FROM h UNION ALL SELECT id, v, _available_from FROM checked WHERE id < 9) a GROUP BY 1 ORDER BY 1; }

permutation gate1 plain2 plain1 commit1 commit2 show
permutation gate1 plain2 plain1 abort1 commit2 show
permutation gate1 checked2 checked1 commit1 commit2 show
permutation repeatable2 gate1 plain2 plain1 commit1 commit2 show
# Entities are taken in key order, new or known, so this is no deadlock.
permutation hold plain2 both1 release commit2 commit1 show
# Two writers that both find a new column do not deadlock.
permutation alter extra1 extra2 commit1 commit2 show
# Rebuilding a staging table holds up no merge.
permutation drop1 merge2 commit2 commit1
