-- The work that base.sh times.  It may use only what the base release has.
CREATE VIEW day1_view AS TABLE day1_1;
CREATE TABLE shuffled AS TABLE day0 ORDER BY hashint8(id);
CREATE TABLE late AS SELECT id, owner_id, timestamptz '2024-06-01Z' AS updated_at FROM increment;
CREATE TABLE staging AS TABLE day0;
ALTER TABLE staging ADD PRIMARY KEY (id);
SELECT scd2_merge(scd2_track('sync', 'day0', '{id}'), 'day0', true);
SELECT scd2_merge(scd2_track('event', 'day0', '{id}', effective_column => 'updated_at', on_late => 'restate'), 'day0', true);
SELECT scd2_attach(scd2_track('attached', 'day0', '{id}'), 'staging');
VACUUM ANALYZE;

\set change 'UPDATE staging SET owner_id = owner_id + 1 WHERE '
CREATE TABLE works (n serial, name text, call text, result text, written text);
INSERT INTO works (name, call, result, written)
SELECT name, call, versions_of(history), coalesce(written, history)
FROM (VALUES ('complete, 1% changed', $$SELECT scd2_merge('sync', 'day1_1', true)$$, 'sync', NULL),
             ('the same in event time', $$SELECT scd2_merge('event', 'day1_1', true)$$, 'event', NULL),
             ('the same from a view', $$SELECT scd2_merge('sync', 'day1_view', true)$$, 'sync', NULL),
             ('complete, 10% changed', $$SELECT scd2_merge('sync', 'day1_10', true)$$, 'sync', NULL),
             ('increment of 1%', $$SELECT scd2_merge('sync', 'increment')$$, 'sync', NULL),
             ('late rows for 1%', $$SELECT scd2_merge('event', 'late')$$, 'event', NULL),
             ('first load, keys in order', $$SELECT scd2_merge(scd2_track('h', 'day0', '{id}'), 'day0', true)$$, 'h', 'pg_class'),
             ('first load, keys shuffled', $$SELECT scd2_merge(scd2_track('h', 'day0', '{id}'), 'shuffled', true)$$, 'h', 'pg_class'),
             ('trigger, every tenth row', :'change' || 'id % 10 = 0', 'attached', 'attached, staging'),
             ('trigger, a fiftieth row by row', format('DO $$ BEGIN FOR i IN 1..%s BY 50 LOOP %s id = i; END LOOP; END $$', :n, :'change'),
              'attached', 'attached, staging')) w (name, call, history, written);
