\set ECHO none
\i test/setup.sql
\set ECHO all
-- A scd2_moment keeps its kind, and prints the same in any connection.
CREATE TABLE samples (n serial, m scd2_moment);
INSERT INTO samples (m) VALUES
    ('2025-03'), (' 20250310 '), ('2025-03-10 14:00'), ('2025-03-10T14:00:00.25-03:00'),
    (date '2025-03-10'), (timestamp '2025-03-10 14:00'), (timestamptz '2025-03-10 14:00Z'),
    (text '2025-03-10'), (varchar '2025-03'), ('9999-12-31 24:00'), ('0001-01-01 00:00+05'),
    (date 'infinity'), (timestamp '-infinity'), (timestamptz 'infinity'), (date '0004-03-05 BC'),
    (date '12345-06-07'), (timestamptz '294276-12-31 23:59:59.999999Z'), (timestamp '4714-11-24 00:00 BC');
SET timezone = 'Pacific/Chatham';
SET datestyle = 'SQL, DMY';
SELECT m, record_image_eq(ROW(m), ROW(m::text::scd2_moment)), convert_from(_scd2_moment_send(m), 'UTF8') = m::text FROM samples ORDER BY n;
SET timezone = 'UTC';
SET datestyle = 'ISO, MDY';

-- Nothing that depends on the connection or the clock is a moment.
SELECT '03/04/2025'::scd2_moment;
SELECT text 'now'::scd2_moment;
SELECT text 'date today'::scd2_moment;
SELECT text 'timestamptz 2025-03-10T14:00:00'::scd2_moment;
SELECT 20250310::scd2_moment;

-- Two arguments each keep their kind, and parameters need no type.
CREATE FUNCTION pair(a scd2_moment, b scd2_moment) RETURNS text RETURN concat(a, ' | ', b);
SELECT pair(date '2025-03-10', timestamptz '2025-03-10 14:00Z'), pair('2025-03', timestamp '2025-03-10');
PREPARE untyped AS SELECT pair($1, $2);
EXECUTE untyped('2025-03', date '2025-03-10');

-- The casts leave other resolutions as they were.
SELECT pg_typeof(coalesce(date '2025-03-10', now())), pg_typeof(array_append(ARRAY[date '2025-03-10'], timestamp '2025-03-10')),
       pg_typeof(CASE WHEN true THEN varchar 'a' ELSE text 'b' END), date '2025-03-10' < '2025-03-11', 'a' || varchar 'b';
SELECT count(*) FROM pg_operator WHERE 'scd2_moment'::regtype IN (oprleft, oprright);
SELECT count(*) FROM pg_cast WHERE castsource = 'scd2_moment'::regtype;

-- The functions of 1.0 take it.  As "at" a month is its last instant, and as a bound its first.
CALL restart('time_zone => ''America/Sao_Paulo'', effective_column => ''ts''');
INSERT INTO src (id, v, ts) VALUES (1, 'Feb', '2025-03-01 02:59Z'), (1, 'Mar', '2025-03-01 03:00Z'), (1, 'Mar 31', '2025-04-01 02:59Z'), (1, 'Apr', '2025-04-01 03:00Z');
SELECT at, inserted, changed FROM scd2_merge('h', 'src', at => '2025-04'::scd2_moment);
SELECT m, (SELECT v FROM scd2_asof(NULL::h, m)), (SELECT v FROM scd2_month_end_snapshot(NULL::h, m))
FROM unnest('{2025-02,2025-03,2025-03-01,2025-02-28 23:59,2025-04-01 03:00Z,NULL}'::scd2_moment[]) m;
SELECT v FROM scd2_asof(NULL::h, (SELECT '2025-03'::scd2_moment));
SELECT v FROM scd2_asof(NULL::h, timestamp '2025-03-01 01:00'::scd2_moment);
SELECT v FROM scd2_asof(NULL::h, timestamp '2025-03-01 01:00'::scd2_moment, time_zone => 'Asia/Tokyo', extend_first => true);
EXPLAIN (COSTS OFF) SELECT v FROM scd2_asof(NULL::h, '2025-03'::scd2_moment, true);
CREATE DOMAIN report_day AS scd2_moment;
SELECT v FROM scd2_asof(NULL::h, '2025-03'::report_day);
SELECT * FROM scd2_rewind('h', '2025-03'::scd2_moment, dry_run => true);
SELECT * FROM scd2_rewind('h', date '-infinity'::scd2_moment, dry_run => true);
DELETE FROM src WHERE v = 'Mar';
SELECT source_rows FROM scd2_replace_window('h', 'src', '2025-03'::scd2_moment, '2025-04'::scd2_moment);
SELECT v FROM h ORDER BY _available_from;
SELECT * FROM scd2_close_month('book', 'h', timestamptz '2025-04-01 02:00Z'::scd2_moment, '{}');
SELECT * FROM scd2_adjust('book', 'h', month => '2025-03'::scd2_moment, found_on => '2025-04-05');

-- Plain text still names a month only as "month".
SELECT v FROM scd2_asof(NULL::h, '2025-03');
SELECT * FROM scd2_rewind('h', '2025-03');
\set ECHO none
\i test/teardown.sql
