-- Event time: "events" and "merged" are all that was committed.
CREATE TABLE events (id bigint, v int, at timestamptz, seq bigint DEFAULT nextval('ticks'));
CREATE TABLE merged (LIKE events INCLUDING DEFAULTS);
SELECT scd2_attach(scd2_track('e', 'events', '{id}', effective_column => 'at', order_by => '{seq}', on_late => 'restate'), 'events');

-- The keys move on, so that writers keep meeting at new ones.
CREATE VIEW fresh AS
SELECT last_value / 60 + n AS id, (random() * 2)::int AS v, timestamptz '2025-01-01Z' + (random() * 20)::int * interval '1 hour' AS at
FROM ticks, generate_series(0, (random() * 4)::int) n;

-- Sync time: no value is written twice, and "written" has each that was committed.  A merge writes negative ones.
CREATE TABLE mirrored (id int PRIMARY KEY, v bigint);
CREATE TABLE written (id int, v bigint);
SELECT scd2_attach(scd2_track('m', 'mirrored', '{id}'), 'mirrored', deletes => true);

SELECT scd2_configure(history, '{"audit": true}') FROM scd2_tables;
SELECT scd2_configure('m', '{"protect": true}');

-- Each connection has its own rows in these, until it commits.
CREATE UNLOGGED TABLE batch (LIKE events);
CREATE UNLOGGED TABLE export (LIKE mirrored);
