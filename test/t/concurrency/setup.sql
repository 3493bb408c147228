CREATE EXTENSION scd2;
CREATE SEQUENCE ticks;
CREATE FUNCTION hour(n int) RETURNS timestamptz RETURN timestamptz '2025-01-01Z' + n * interval '1 hour';

CREATE TABLE memory (pid int, at timestamptz, kilobytes int);
CREATE VIEW growth AS
SELECT round(max(late::numeric / early), 2)
FROM (SELECT max(kilobytes) FILTER (WHERE third = 1) AS early, max(kilobytes) FILTER (WHERE third = 3) AS late
      FROM (SELECT *, ntile(3) OVER (PARTITION BY pid ORDER BY at) AS third FROM memory) m GROUP BY pid) b;
