\set ECHO none
\i test/setup.sql
\set ECHO all
CREATE TABLE docs (id int, meta jsonb, raw json, note text, "raw.id" int);
SELECT scd2_track('h', 'docs', '{id}', ignore => '{meta.last_*}');
\set VERBOSITY terse
SELECT scd2_configure('h', '{"ignore": [], "track": ["*", "RAW->>x*"]}') -> 'track';
CREATE VIEW theirs AS SELECT *, t(1) AS valid_from, t(2) AS valid_to FROM docs;
SELECT scd2_adopt('a', 'theirs', '{id}', ignore => '{meta.*}');
SELECT scd2_configure('a', '{"ignore": ["meta[*]"]}') -> 'ignore';

-- These match a column, or may match one that is added later.
SELECT scd2_track('h', 'docs', '{id}', track => '{*}', ignore => '{raw.*,note.*,meta_*,me*}');
\set ECHO none
\i test/teardown.sql
