\set ECHO none
\i test/setup.sql
\set ECHO all
-- What an ordinary role can learn through published views, and how they follow their history.  All that it
-- must not see has "secret" in it: a hidden column, a superseded value, and the values of a deleted entity.
CREATE TABLE accounts (id int, v text, hidden text, amount int, ts timestamptz, gone boolean);
INSERT INTO accounts VALUES (1, 'secret old', 'secret', 1, t(1), false), (1, '1', 'secret', 1, t(2), false),
    (2, 'secret gone', 'secret', 1, t(1), false), (2, 'secret gone', 'secret', 1, t(2), true);
SELECT (scd2_merge(scd2_track('h', 'accounts', '{id}', 'Asia/Tokyo', 'ts', deleted_column => 'gone'), 'accounts')).inserted;
SELECT scd2_configure('h', '{"audit": true, "fiscal_year_start": 4}') IS NOT NULL;
SELECT scd2_publish('cur', 'h', columns => '{id,v}'), scd2_publish('present', 'h', 'now', '{id,v}'), scd2_publish('past', 'h', 'all', '{id,amount}'),
       scd2_publish('house', 'h', 'all', '{id,amount}', 'dbt'), scd2_publish('keyless', 'h', 'all', '{amount}');
SELECT scd2_publish('joined', scd2_combine('c', 'h', 'h', columns => '{v}', prefix => 'its_'), columns => '{id,its_v}');
ANALYZE h;
CREATE ROLE regress_scd2_bi;
GRANT SELECT ON cur, present, past, house, keyless, joined TO regress_scd2_bi;
SET ROLE regress_scd2_bi;

-- A function of its own sees no hidden row, however cheap it claims to be.  Nor does an error's text.
CREATE FUNCTION peek(value text) RETURNS boolean LANGUAGE plpgsql COST 0.0001 AS 'BEGIN RAISE NOTICE ''saw %'', value; RETURN true; END';
SELECT * FROM cur WHERE peek(v);
SELECT * FROM present WHERE peek(v);
SELECT * FROM joined WHERE peek(its_v);
SELECT * FROM cur WHERE v::int = 1;
SELECT * FROM joined WHERE its_v::int = 1;
-- Nor does an operator of its own see the statistics.
CREATE FUNCTION peek(a text, b text) RETURNS boolean LANGUAGE sql IMMUTABLE AS 'SELECT peek(a)';
CREATE OPERATOR <<< (FUNCTION = peek, LEFTARG = text, RIGHTARG = text, RESTRICT = scalarltsel);
SELECT * FROM cur WHERE v <<< 'x';
SELECT count(*) FROM pg_stats WHERE schemaname = 'test' AND tablename ~ '^h';

-- Readers work on the whole past, in the history's zone and calendar, and have no hidden column.
SELECT id, hours(_available_from) FROM scd2_asof(NULL::past, '2025-01-01');
SELECT hours(scd2_instant(NULL::house, '2025-01-01')), scd2_instant(NULL::house, '2025-01-01', 'year');
SELECT (version).id, field, new_value FROM scd2_changed_fields(NULL::house, '{amount,_deleted}');
SELECT (version).id, hours(available_until) FROM scd2_spans(NULL::past, NULL);
SELECT change, changed_fields, (version).id FROM scd2_diff(NULL::house, t(1), t(2));
SELECT count(*), count(*) FILTER (WHERE line ~ 'secret') FROM (SELECT scd2_timeline('past', '1') UNION ALL SELECT scd2_timeline('house', '2')) l (line);
SELECT * FROM scd2_check('house');
SELECT count(*) FROM scd2_asof(NULL::keyless, '2025-01-01');
SELECT * FROM scd2_changed_fields(NULL::past, '{hidden}');
SELECT * FROM scd2_spans(NULL::keyless, '{amount}');
SELECT * FROM scd2_asof(NULL::cur, t(1));
SELECT * FROM scd2_revisions(NULL::past);
SELECT * FROM scd2_revisions(NULL::h);
SELECT * FROM scd2_rejects('past');
SELECT count(*) FROM c;
SELECT (SELECT count(*) FROM scd2_tables), (SELECT count(*) FROM scd2_runs), (SELECT count(*) FROM scd2_status);
-- A view of its own over a reader works.
CREATE VIEW report AS SELECT count(*) FROM scd2_month_end_snapshot(NULL::past, '2025-01');
TABLE report;
DROP VIEW report;
RESET ROLE;

-- A load that adds a column does not publish it.  One that widens a column keeps the grants.
DROP VIEW joined, c;
ALTER TABLE accounts ADD added text DEFAULT 'secret', ALTER amount TYPE bigint;
INSERT INTO accounts VALUES (1, '2', 'secret', 5000000000, t(3), false);
SELECT changed FROM scd2_merge('h', 'accounts');
SELECT scd2_rename_column('h', 'amount', 'total');
SET ROLE regress_scd2_bi;
SELECT columns('past'), columns('cur');
SELECT id, total FROM scd2_asof(NULL::house, t(3));
RESET ROLE;
-- A fold must not bring a hidden column's values into view.
ALTER TABLE h ADD renamed text;
SELECT scd2_publish('cur', 'h', columns => '{id,v,renamed}');
SELECT scd2_rename_column('h', 'hidden', 'renamed');
SELECT scd2_rename_column('h', 'v', 'renamed');
SET ROLE regress_scd2_bi;
SELECT id, renamed, columns('cur') FROM cur;
RESET ROLE;
DROP OWNED BY regress_scd2_bi;
DROP ROLE regress_scd2_bi;
\set ECHO none
\i test/teardown.sql
