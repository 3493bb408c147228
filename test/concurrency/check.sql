SELECT count(*) FROM (SELECT FROM scd2_check('e') UNION ALL SELECT FROM scd2_check('m')) problems;
SELECT (SELECT count(*) > 100 FROM events) AND EXISTS (TABLE merged) AND min(v) < 0 AND max(v) > 0 FROM written;

WITH winners AS (SELECT DISTINCT ON (id, at) * FROM (TABLE events UNION ALL TABLE merged) a ORDER BY id, at, seq DESC),
     wanted AS (SELECT * FROM (SELECT *, lag(v) OVER (PARTITION BY id ORDER BY at) AS before FROM winners) c WHERE v IS DISTINCT FROM before)
SELECT count(*) FROM wanted w FULL JOIN e ON (e.id, e._available_from, e.v) = (w.id, w.at, w.v) WHERE w.id IS NULL OR e.id IS NULL;

-- Each committed value has one version, and no other value has any.
SELECT count(*) FROM (TABLE written EXCEPT ALL SELECT id, v FROM m WHERE NOT _deleted) lost;
SELECT count(*) FROM (SELECT id, v FROM m WHERE NOT _deleted EXCEPT ALL TABLE written) invented;

-- Unless a merge wrote last, the history mirrors the table.
SELECT count(*) FROM mirrored t FULL JOIN m_current c USING (id) WHERE t.v IS DISTINCT FROM c.v AND (c.v < 0) IS NOT TRUE;
