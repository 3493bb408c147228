\set ECHO none
\i test/setup.sql
\set ECHO all
-- Changes of shape under partial rows.  A row is [id:]time followed by what it sends, as in "1:5,v=A,n=";
-- nothing after "=" is a null.  The source "renamed" has w for v.
SET client_min_messages = warning;
CREATE TABLE feed (id int, v text, n int, ts timestamptz, seq int, op text, sent text[]);
CREATE VIEW renamed AS SELECT id, v AS w, n, ts, seq, op, array_replace(sent, 'v', 'w') AS sent FROM feed;
CREATE VIEW tenants AS SELECT *, 'br' AS tenant FROM feed;
CREATE VIEW texts AS SELECT id::text, v, n::text, ts, seq, op, sent FROM feed;
CREATE FUNCTION send(rows text, source regclass DEFAULT 'feed', on_late text DEFAULT NULL, at numeric DEFAULT NULL) RETURNS text
LANGUAGE plpgsql SET client_min_messages = error AS $$
BEGIN
    DELETE FROM feed;
    INSERT INTO feed
    SELECT coalesce(substring(r FROM '^(\d+):')::int, 1), substring(r FROM ',v=(\w+)'), substring(r FROM ',n=(\w+)')::int,
           t(substring(r FROM '^(?:\d+:)?(\d+)')::int), substring(r FROM ',seq=(\w+)')::int, substring(r FROM ',op=(\w+)'),
           ARRAY(SELECT m[1] FROM regexp_matches(r, ',(\w+)=', 'g') m)
    FROM string_to_table(rows, ' ') r;
    RETURN (SELECT counts(m) FROM scd2_merge('h', source, at => t(at), on_late => on_late) m);
END $$;
CREATE PROCEDURE start(settings jsonb DEFAULT '{}') LANGUAGE plpgsql AS $$
BEGIN
    DROP TABLE IF EXISTS h CASCADE;
    PERFORM scd2_track('h', 'feed', '{id}', effective_column => 'ts', order_by => '{seq}', on_late => 'restate',
                       deleted_column => 'op', deleted_values => '{d}');
    PERFORM scd2_configure('h', '{"sent_column": "sent"}' || settings);
END $$;
CREATE FUNCTION shown(name text DEFAULT 'v') RETURNS text LANGUAGE sql RETURN timeline(format('concat(%s, ''/'', n)', name));
CREATE FUNCTION rejects() RETURNS bigint LANGUAGE sql RETURN (SELECT count(*) FROM scd2_rejects(to_regclass('h')));

-- After a rename, a late value still flows up to the event that carries the column, and an outranked row still
-- outranks.  A reject is known when it comes again, and is replayed with what it carries.
CALL start();
SELECT send('1,v=A,n=1 5,n=2 9,v=A 2:1,v=B,seq=2 2:1,n=1,seq=3');
SELECT send('7,n=', on_late => 'reject');
SELECT scd2_rename_column('h', 'v', 'w');
SELECT send('3,v=X 2:1,v=Y,seq=1', 'renamed');
SELECT send('7,n=', 'renamed', 'reject'), rejects();
SELECT counts(scd2_replay('h'));
SELECT shown('w');

-- A fold.  1 omits the column, 2 changes it, 3 nulls it with a version and 4 without, 5 nulls it after a value,
-- and 6 has a reject.
CALL start();
SELECT send('1:1,v=A 2:1,v=B 3:1,v=C 4:1,v=D 5:1,v=E 6:1,v=F 6:9,n=1');
SELECT send('1:5,n=1 2:5,v=X 2:7,n=1 3:5,v=,n=1 3:7,n=2 4:5,v= 4:7,n=1 5:3,v=Y 5:5,v= 5:7,n=1', 'renamed');
SELECT send('6:5,v=Z', 'renamed', 'reject');
SELECT scd2_rename_column('h', 'v', 'w');
SELECT shown('w');
SELECT send('6:5,v=Z', 'renamed', 'reject'), rejects();
SELECT counts(scd2_replay('h'));
SELECT send('1:2,v=L 2:2,v=L 3:2,v=L 4:5,v= 5:4,v=L', 'renamed');
SELECT shown('w');

-- The new name was not in keep_if_null, but its nulls were omissions all the same.
CALL start('{"sent_column": null, "ignore": ["sent"], "keep_if_null": ["v"]}');
SELECT send('1:1,v=A,n=0 2:1,v=B,n=0');
SELECT send('1:5,n=1 1:6,n=1 2:3,v=X,n=0 2:5,n=1 2:7,op=d', 'renamed');
SELECT scd2_rename_column('h', 'v', 'w');
SELECT shown('w');
SELECT send('1:2,v=L,n=0 2:4,v=L,n=0', 'renamed');
SELECT shown('w');

-- In sync time.
CALL start('{"effective_column": null, "ignore": ["ts"]}');
SELECT send('1:1,v=A 2:1,v=B', at => 1);
SELECT send('1:2,n=1 2:2,v=X', 'renamed', at => 2);
SELECT send('2:3,v=', 'renamed', at => 3);
SELECT send('2:4,n=1', 'renamed', at => 4);
SELECT scd2_rename_column('h', 'v', 'w');
SELECT shown('w');

-- A change of key keeps the outranked rows, also one from before the first version.
CALL start('{"dedupe": "latest"}');
SELECT send('1:2,v=A 1:5,n=1 2:1,v=B,seq=2 2:1,n=1,seq=3');
SELECT send('1:4,n=7,v=R', on_late => 'reject');
SELECT scd2_rekey('h', '{tenant,id}', '{"tenant": "br"}');
SELECT id, tenant, _scd2_kind, hours(_scd2_at) FROM h_scd2_events ORDER BY 1, 4, 3;
SELECT send('1:4,n=7,v=R', 'tenants', 'reject'), rejects();
SELECT send('1:1,v=X 2:1,v=Y,seq=1', 'tenants');
SELECT shown();

-- A column that a row could omit joins the key.
CALL start();
SELECT send('1,v=A,n=1 5,v=B 9,op=d');
SELECT scd2_rekey('h', '{id,n}');
SELECT send('3,v=X,n=1 12,n=1');
SELECT shown();

-- ALTER ... TYPE converts a null that a row carries or that flows through it, and none that it omits.
CALL start('{"current_view": ""}');
SELECT send('1:1,v=A 1:5,op=d 2:1,v=B,n=1 2:5,n=,seq=1 2:5,v=C,seq=2 3:1,v=D,n=3 3:9,v=D');
SELECT send('3:5,v=R 3:7,n=', on_late => 'reject');
ALTER TABLE h ALTER n TYPE bigint USING coalesce(n, 0);
SELECT _scd2_kind, id, n FROM h_scd2_events WHERE _scd2_kind <> 'r' ORDER BY 1;
SELECT hours(_scd2_at), n FROM h_scd2_rejects ORDER BY 1;
SELECT counts(scd2_replay('h'));
SELECT send('1:9,v=E');
SELECT shown();

-- Following the source's types.
CALL start('{"on_schema_change": "follow"}');
SELECT send('1,v=A,n=1 5,v=B 9,n=1 2:1,n=2,seq=2 2:1,v=C,seq=3');
SELECT send('7,v=', on_late => 'reject');
SELECT send('3,n=3 2:1,n=4,seq=1', 'texts'), columns('h');
SELECT send('7,v=', 'texts', 'reject'), rejects();
SELECT counts(scd2_replay('h'));
SELECT shown();

-- A change of clock, there and back.
CALL start();
SELECT send('1,v=A,n=1 5,n=2,seq=1 5,v=B,seq=2');
SELECT send('3,v=R', on_late => 'reject');
SELECT FROM scd2_configure('h', '{"effective_column": null, "ignore": ["ts"]}');
SELECT counts(scd2_replay('h')), rejects();
SELECT send('8,n=3', at => 10);
SELECT FROM scd2_configure('h', '{"effective_column": "ts", "on_late": "error"}');
SELECT send('8,n=3');
SELECT send('12,v=C');
SELECT shown();
\set ECHO none
\i test/teardown.sql
