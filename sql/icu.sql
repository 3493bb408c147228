\set ECHO none
\i test/setup.sql
\set ECHO all
-- Windows' names, in any case, are stored as IANA's.
SELECT scd2_last_instant('2025-01-31', 'Eastern Standard Time'), scd2_last_instant('2025-07-31', 'eastern standard time'),
       scd2_last_instant('2025-07-31', 'India Standard Time'), scd2_last_instant('2025-07-31', 'Russia Time Zone 3');
CALL restart($$effective_column => 'ts', time_zone => 'E. South America Standard Time'$$);
SELECT settings ->> 'time_zone' FROM scd2_tables;
SELECT scd2_last_instant('2025-01-31', 'Martian Standard Time');
SELECT scd2_last_instant('2025-01-31', 'UTC-02');

-- Weeks start as the locale says.
SELECT locale, to_char(period_start, 'Dy DD') FROM unnest('{pt-BR,pt_BR,de-DE,fa-IR,de-DE-u-fw-sun}'::text[]) locale,
       scd2_periods('week', '2025-03-12', '2025-03-12', calendar => locale);

-- Nowruz 1404 was 21 March 2025, and 1403 a leap year.  Ramadan 1446 was March 1 to 29.
SELECT period_start, period_end FROM scd2_periods('month', '2025-03-20', '2025-03-21', calendar => 'fa-IR-u-ca-persian');
SELECT period_start, period_end FROM scd2_periods('year', '2025-03-20', '2025-03-21', calendar => 'fa_IR@calendar=persian');
SELECT period_start, period_end FROM scd2_periods('month', '2025-03-15', '2025-03-15', calendar => 'ar-SA-u-ca-islamic-umalqura');
-- A fiscal year from Tir, the fourth month.
SELECT period_start, period_end FROM scd2_periods('year', '2025-03-21', '2025-03-21', calendar => 'fa-IR-u-ca-persian', fiscal_year_start => 4);
-- A thirteenth month lengthens its quarter: Adar II of 5784, and the Ethiopian Pagume.
SELECT period_start, period_end FROM scd2_periods('quarter', '2023-09-16', '2024-10-02', calendar => 'he-IL-u-ca-hebrew');
SELECT period_start, period_end FROM scd2_periods('month', '2025-09-05', '2025-09-11', calendar => 'am-ET-u-ca-ethiopic');
SELECT period_start, period_end FROM scd2_periods('quarter', '2025-09-08', '2025-09-08', calendar => 'am-ET-u-ca-ethiopic');
-- Every calendar's periods follow one another, and a year has four quarters.
SELECT system, bool_and(period_start = previous + 1 AND period_end - period_start BETWEEN 85 AND 125) FILTER (WHERE previous IS NOT NULL),
       count(*) FILTER (WHERE period_start = ANY (years)) - count(*) / 4 BETWEEN -1 AND 1
FROM unnest('{buddhist,chinese,coptic,hebrew,indian,islamic-civil,islamic-umalqura,japanese,persian}'::text[]) system,
     concat('und-u-ca-', system) locale,
     LATERAL (SELECT array_agg(period_start) FROM scd2_periods('year', '2015-01-01', '2034-12-31', 'UTC', locale, 2)) y (years),
     LATERAL (SELECT *, lag(period_end) OVER (ORDER BY period_start) AS previous
              FROM scd2_periods('quarter', '2015-01-01', '2034-12-31', 'UTC', locale, 2)) p
GROUP BY system ORDER BY system;

-- A history's calendar moves its month ends, in every reader.
SELECT scd2_track('h', 'src', '{id}', time_zone => 'Asia/Tehran', calendar => 'fa-IR-u-ca-persian');
INSERT INTO src (id, v, ts) VALUES (1, 'A', '2025-03-10Z'), (1, 'B', '2025-03-20 23:59+03:30'), (1, 'C', '2025-03-21 00:00+03:30');
SELECT changed FROM scd2_merge('h', 'src');
SELECT v FROM scd2_month_end_snapshot(NULL::h, '2025-03-10');
SELECT v FROM scd2_month_end_snapshot(NULL::h, (SELECT date '2025-03-21'));
SELECT period_end, (version).v FROM scd2_snapshots(NULL::h, 'month', last_day => '2025-03-21') ORDER BY 1;
SELECT * FROM scd2_change_counts(NULL::h);
SELECT scd2_track('h', 'src', '{id}', calendar => '');
SELECT v FROM scd2_month_end_snapshot(NULL::h, '2025-03-10');

-- ICU would fall back on the Gregorian calendar for each of these.
SELECT scd2_track('h', 'src', '{id}', calendar => 'persian');
SELECT scd2_track('h', 'src', '{id}', calendar => 'fa-IR-u-ca-persan');
SELECT scd2_track('h', 'src', '{id}', calendar => 'fa-IR-persian');
SELECT scd2_track('h', 'src', '{id}', calendar => 'pt-XY');
SELECT scd2_track('h', 'src', '{id}', calendar => 'pt BR');
SELECT * FROM scd2_periods('month', '12025-01-01', '12025-01-01', calendar => 'fa-IR-u-ca-persian');

-- A region alone never changes the months.
SELECT locale, period_end FROM unnest('{ar-SA,fa-IR,en-GB-u-ca-iso8601}'::text[]) locale,
     scd2_periods('month', '2025-03-10', '2025-03-10', calendar => locale);
\set VERBOSITY terse
SELECT scd2_last_instant('2025-03-10', ':localtime');

-- A ledger takes its history's calendar.  Farvardin 1404 ran from 21 March to 20 April.
SELECT scd2_track('persian', 'src', '{id}', calendar => 'fa-IR-u-ca-persian');
SELECT counts(m) FROM unnest('{2025-04-20,2025-04-21}'::date[]) day, scd2_merge('persian', stage('v' || day), at => day) m;
SELECT * FROM scd2_close_month('persian_book', 'persian', '2025-04-01', '{}');
SELECT v, _for_month FROM persian_book;

-- A month as a scd2_moment is one of the history's calendar, for readers and writers alike.  Esfand 1403 is 19 February to 20 March.
CREATE TABLE spring (id, v, ts) AS VALUES (1, 'A', timestamptz '2025-02-18Z'), (1, 'B', '2025-02-19Z'), (1, 'C', '2025-03-21Z');
SELECT changed FROM scd2_merge(scd2_track('esfand', 'spring', '{id}', effective_column => 'ts'), 'spring');
PREPARE march AS SELECT v, scd2_instant(NULL::esfand, '2025-03') FROM scd2_asof(NULL::esfand, '2025-03'::scd2_moment);
EXECUTE march;
SELECT scd2_configure('esfand', '{"calendar": "fa-IR-u-ca-persian"}') ->> 'calendar';
EXECUTE march;
SELECT * FROM scd2_rewind('esfand', '2025-03'::scd2_moment);

-- ISO 8601 weeks start on Monday in every region, unless the locale names another day.
SELECT calendar, to_char(period_start, 'Dy')
FROM unnest('{und-u-ca-iso8601,en-US-u-ca-iso8601,ar_EG@calendar=ISO8601,und-u-ca-iso8601-fw-sat}'::text[]) calendar,
    scd2_periods('week', '2025-03-12', '2025-03-12', calendar => calendar);
\set ECHO none
\i test/teardown.sql
