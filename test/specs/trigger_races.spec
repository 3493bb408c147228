# An entity that another writer brings between the probe and the insert is decided again.
# The third session holds the second there, at the entity that it locks next.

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
  DROP TABLE events, to_checked, h, checked CASCADE;
}

session first
setup { BEGIN; }
step plain1 { INSERT INTO events VALUES (1, 'B', '2025-01-12'); }
step checked1 { INSERT INTO to_checked VALUES (1, 'B', '2025-01-12'); }
step extra1 { INSERT INTO events VALUES (1, 'A', '2025-01-05', 1); }
step commit1 { COMMIT; }
step abort1 { ROLLBACK; }

session second
setup { BEGIN; SET LOCAL client_min_messages = warning; }
step plain2 { INSERT INTO events VALUES (1, 'A', '2025-01-05'), (1, 'A', '2025-01-15'), (1, 'C', '2025-01-20'), (2, 'A', '2025-01-05'), (9, 'B', '2025-01-05'); }
step checked2 { INSERT INTO to_checked VALUES (1, 'A', '2025-01-05'), (1, 'A', '2025-01-15'), (1, 'C', '2025-01-20'), (2, 'A', '2025-01-05'), (9, 'B', '2025-01-05'); }
step extra2 { INSERT INTO events VALUES (2, 'A', '2025-01-05', 2); }
step commit2 { COMMIT; }

session older
step plain4 { BEGIN ISOLATION LEVEL REPEATABLE READ; INSERT INTO events VALUES (1, 'A', '2025-01-05'), (9, 'B', '2025-01-05'); }
step commit4 { COMMIT; }

session third
step hold { BEGIN; SELECT FROM h, checked FOR NO KEY UPDATE; }
step release { COMMIT; }
step alter { ALTER TABLE events ADD extra int; }
step show { SELECT tableoid::regclass, id, string_agg(v || extract(day FROM _available_from AT TIME ZONE 'UTC'), ' ' ORDER BY _available_from) AS versions, count(*) - count(_available_until) AS open FROM (SELECT tableoid, id, v, _available_from, _available_until FROM h UNION ALL SELECT tableoid, id, v, _available_from, _available_until FROM checked) a GROUP BY 1, 2 ORDER BY tableoid::regclass::text, 2; }

permutation hold plain2 plain1 commit1 release commit2 show
permutation hold plain2 plain1 release commit1 commit2 show
permutation hold plain2 plain1 release abort1 commit2 show
permutation hold checked2 checked1 release commit1 commit2 show
permutation hold plain4 plain1 release commit1 commit4 commit2
# Two writers that both find a new column do not deadlock.
permutation alter extra1 extra2 commit1 commit2 show
