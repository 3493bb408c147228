-- A history on the coordinator, a distributed one, and co-located copies of the exports.
SELECT format('CREATE TABLE near_%1$s (LIKE %1$s)', name), format('SELECT create_distributed_table(''near_%s'', ''id'')', name),
       format('INSERT INTO near_%1$s TABLE %1$s', name)
FROM unnest('{day1_1,day1_10,increment}'::text[]) name \gexec
SELECT scd2_merge(scd2_track(name, 'day0', '{id}'), 'day0') FROM unnest('{plain,sharded}'::text[]) name;
SELECT scd2_distribute('sharded');
VACUUM ANALYZE plain, sharded, day1_1, day1_10, increment, near_day1_1, near_day1_10, near_increment;

CREATE FUNCTION citus_round(who text, history text, prefix text) RETURNS TABLE (measuring text, tidying text) LANGUAGE sql AS $$
    SELECT format('CALL measure(%L, %L, %L, %L)', work, who, format('SELECT scd2_merge(%L, %L, %L)', history, prefix || source, complete),
                  format('SELECT ROW(count(*), sum(owner_id), count(_available_until))::text FROM %I', history)), format('VACUUM %I', history)
    FROM (VALUES ('complete, 1% changed', 'day1_1', true), ('complete, 10% changed', 'day1_10', true), ('increment of 1%', 'increment', false)) w (work, source, complete)
$$;
