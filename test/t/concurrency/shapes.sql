-- A history whose names, types, key and clock change under its loads.  No value of "v" is written twice,
-- "shapes" and "shaped" have each that was committed, and "reshaped" the changes.
CREATE TABLE shapes (id int, tenant text DEFAULT 'br', v bigint DEFAULT nextval('ticks'), size int DEFAULT 7, at timestamptz DEFAULT '2025-01-01Z');
CREATE TABLE shaped (LIKE shapes);
CREATE UNLOGGED TABLE shape_batch (LIKE shapes INCLUDING DEFAULTS);
CREATE VIEW retyped AS SELECT id, tenant, v, size::text, at FROM shape_batch;
CREATE TABLE reshaped (change text);

-- Only the first load has the column that is renamed.  As rows are partial, each version keeps its value.
CREATE TEMP TABLE first AS SELECT id, 'br' AS tenant, nextval('ticks') AS v, 7 AS size, timestamptz '2025-01-01Z' AS at, id AS left_name
FROM generate_series(1, 10) id;
SELECT scd2_track('s', 'first', '{id}', ignore => '{at}', on_late => 'at_load', on_schema_change => 'follow');
SELECT scd2_configure('s', '{"keep_if_value": "?", "protect": true, "audit": true}');
SELECT scd2_merge('s', 'first');
INSERT INTO shaped SELECT id, tenant, v, size, at FROM first;
SELECT scd2_attach('s', 'shapes');
SELECT scd2_publish('s_shown', 's', 'all');

-- Stacked exports.  The counter's row lock has them commit in the order of their times.
CREATE TABLE export_count AS SELECT 0 AS n;
CREATE TABLE exports (id int, v int, exported_at timestamptz);
SELECT scd2_configure(scd2_track('x', 'exports', '{id}'), '{"export_column": "exported_at", "protect": true, "audit": true}');
