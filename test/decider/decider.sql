-- Times are in microseconds.  The notation, with "-" as the value of what is deleted:
--
--   A[5,9)  a version          A@5  an event          absent@5, back@5  presence changes
--   A/2     A, with 2 in the overwrite column         A@5#2             an event with rank 2
--
-- In a past, "?" is the value of a remembered event, which has its version's.
CREATE TYPE item AS (v text, o int, seq int, kind "char", at timestamptz, until timestamptz, recorded_at timestamptz,
                     stored_in oid, tid tid, arrival bigint, entity bigint, id bigint);

CREATE FUNCTION decide(past item[], rows item[], options text, at bigint, window_start bigint, window_end bigint)
RETURNS TABLE (action text, old item, new item) STRICT LANGUAGE c AS :'module';

CREATE FUNCTION instant(us text) RETURNS timestamptz LANGUAGE sql RETURN timestamptz '2000-01-01Z' + (us || ' us')::interval;
CREATE FUNCTION us(instant timestamptz) RETURNS int LANGUAGE sql RETURN extract(microseconds FROM instant);

CREATE FUNCTION parse(notation text, stored_in oid) RETURNS item[] LANGUAGE sql RETURN ARRAY(
    SELECT ROW(CASE WHEN p[1] ~ '^[A-Z]$' THEN p[1] END, p[2], p[6],
               CASE WHEN p[3] = '[' THEN CASE p[1] WHEN '-' THEN 't' ELSE 'v' END
                    ELSE CASE p[1] WHEN '-' THEN 'd' WHEN 'absent' THEN 'a' WHEN 'back' THEN 'b' ELSE 'r' END END,
               instant(p[4]), instant(p[5]), NULL, stored_in, '(0,1)', NULL, NULL, NULL)::item
    FROM regexp_matches(notation, '([^ /@[]+)(?:/(\d+))?([@[])(\d+)(?:,(\d+)?\))?(?:#(\d+))?', 'g') p);

CREATE FUNCTION show(i item) RETURNS text LANGUAGE sql RETURN
    CASE i.kind WHEN 'a' THEN 'absent' WHEN 'b' THEN 'back' WHEN 'd' THEN '-' WHEN 't' THEN '-' ELSE concat(coalesce(i.v, '?'), '/' || i.o) END
    || CASE WHEN i.kind IN ('v', 't') THEN format('[%s,%s)', us(i.at), us(i.until)) ELSE '@' || us(i.at) || coalesce('#' || i.seq, '') END;

-- The options are sync, complete, refuse (late rows), correct (a load at the same instant) and own (the open version).
CREATE FUNCTION actions(past text, rows text, options text DEFAULT '', at bigint DEFAULT 100,
                        since bigint DEFAULT 9223372036854775807, until bigint DEFAULT 9223372036854775807)
RETURNS text LANGUAGE sql RETURN (
    SELECT '   ' || coalesce(string_agg(concat_ws(' ', action, nullif(concat_ws(' -> ', show(old), show(new)), '')), '; ' ORDER BY ordinality), 'nothing')
    FROM decide(parse(past, 1), parse(rows, NULL), options, at, since, until) WITH ORDINALITY
    WHERE action <> 'supersede' OR options ~ 'rejects');

\set ECHO all
-- New events make versions; one that makes none is remembered.
SELECT actions('', 'A@1 B@2');
SELECT actions('A[5,)', 'A@15');
SELECT actions('A[5,)', 'A@5');
SELECT actions('A[5,)', '-@9 A@12');
SELECT actions('', '-@20');
-- A late event splits a version, and the remembered one brings A back.  src/README works this through.
SELECT actions('A[5,) ?@15', 'B@12', 'rejects');
SELECT actions('A[5,) ?@15', 'B@12', 'refuse rejects');
SELECT actions('A[5,) ?@15', 'A@12', 'refuse');
SELECT actions('A[10,30) B[30,)', '-@20');
-- An older event that equals the next version moves its start, so that it keeps its id.
SELECT actions('A[1,10) B[10,)', 'B@7');
-- At one instant the greater rank wins, and of equal ranks the later load.
SELECT actions('B[5,)#1', 'C@5#2', 'refuse');
SELECT actions('C[5,)#2', 'B@5#1', 'refuse');
SELECT actions('B[5,)#1', 'C@5#1', 'refuse');
SELECT actions('A[1,5) B[5,9) A[9,)', 'A@5');
-- Overwriting a version makes its first event worth remembering.
SELECT actions('A/1[5,)', 'A/2@9');
-- Absence and return.  The row that returns is counted once.
SELECT actions('A[5,)', '', 'complete');
SELECT actions('A[500,)', '', 'complete');
SELECT actions('A[5,100) -[100,) absent@100', 'B@90', 'complete', at => 200);
SELECT actions('A[5,100) -[100,) absent@100', 'A@5', 'complete');
-- Sync time remembers nothing, and starts each version after the one before.
SELECT actions('A[5,)', 'A@100', 'sync');
SELECT actions('A[5,)', 'B@100', 'sync');
SELECT actions('A[100,)', 'B@100', 'sync');
SELECT actions('A[5,)', '', 'sync complete');
-- A load that corrects the previous one, and a transaction that takes its own version back.
SELECT actions('A[5,100) B[100,)', 'C@100', 'sync correct');
SELECT actions('A[5,90) B[90,)', 'A@100', 'sync own');
-- A window keeps only the new rows, and a rewind nothing.
SELECT actions('A[1,5) B[5,10) ?@7 C[10,)', 'D@6', since => 5, until => 10);
SELECT actions('A[1,5) B[5,10) -[10,) absent@10', '', since => 5);
