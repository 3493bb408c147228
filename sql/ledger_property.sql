\set ECHO none
\i test/setup.sql
\set ECHO all
-- The source keeps changing while months are closed and adjusted.  After every step, what was
-- presented stands; after every adjustment, what is booked for a month equals its recalculation.
CREATE TABLE sales (made_at timestamptz, team text, amount numeric, units int, weight float8);
CREATE TABLE presented (month date, team text, rows numeric, amount numeric, units numeric, weight numeric);
CREATE FUNCTION month_of(instant timestamptz) RETURNS date LANGUAGE sql
RETURN date_trunc('month', instant AT TIME ZONE 'America/Sao_Paulo');

CREATE FUNCTION totals(month text, rows text, relation text) RETURNS SETOF presented LANGUAGE plpgsql AS $$
BEGIN
    RETURN QUERY EXECUTE format($q$
        SELECT * FROM (SELECT %s, team, sum(%s)::numeric, coalesce(sum(amount), 0), coalesce(sum(units), 0)::numeric,
                              round(coalesce(sum(weight), 0)::numeric, 6) FROM %s GROUP BY 1, 2) t (m, team, n, a, u, w)
        WHERE m IN (SELECT month FROM scd2_closed_months) AND (n, a, u, w) <> (0, 0, 0, 0)$q$, month, rows, relation);
END $$;

CREATE FUNCTION differ(a text, b text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    found boolean;
BEGIN
    EXECUTE format('SELECT EXISTS ((%1$s EXCEPT ALL %2$s) UNION ALL (%2$s EXCEPT ALL %1$s))', a, b) INTO found;
    RETURN found;
END $$;

-- Often within hours of a month's end.
CREATE FUNCTION some_time(today date) RETURNS timestamptz LANGUAGE sql
RETURN CASE WHEN random() < 0.4 THEN date_trunc('month', today - (random() * 120)::int) + random() * interval '6 h'
            ELSE today - random() * interval '120 days' END;

CREATE FUNCTION drive(seed int, OUT closes int, OUT adjustments int) LANGUAGE plpgsql SET client_min_messages = warning AS $$
DECLARE
    today date := '2024-02-01';
    next_month date := '2024-01-01';
    written bigint;
BEGIN
    DROP TABLE IF EXISTS book CASCADE;
    TRUNCATE sales, presented;
    PERFORM setseed(seed / 1000.0);
    INSERT INTO sales VALUES ('2020-01-01Z'); -- keeps every month covered
    closes := 0;
    adjustments := 0;

    FOR step IN 1..40 LOOP
        today := today + (random() * 12)::int;
        INSERT INTO sales SELECT some_time(today), (ARRAY['a', 'b', NULL])[1 + (random() * 2)::int],
                                 nullif(round(random() * 10 - 2), 3) / 4, random() * 3, random() * 1000
        FROM generate_series(1, (random() * 6)::int);
        DELETE FROM sales WHERE made_at > '2021-01-01Z' AND random() < 0.03;
        UPDATE sales SET team = 'c' WHERE random() < 0.02;
        UPDATE sales SET amount = amount + 1, weight = weight / 3 WHERE random() < 0.03;
        UPDATE sales SET made_at = some_time(today) WHERE made_at > '2021-01-01Z' AND random() < 0.02;

        IF closes = 0 OR (next_month + interval '1 month' <= today AND random() < 0.5) THEN
            PERFORM scd2_close_month('book', 'sales', next_month, '{amount,units,weight}', 'made_at', 'America/Sao_Paulo', true);
            INSERT INTO presented SELECT * FROM totals('_booked_month', '_rows', 'book') t WHERE t.month = next_month;
            closes := closes + 1;
            next_month := next_month + interval '1 month';
        ELSIF random() < 0.7 THEN
            SELECT sum(a.written) INTO written FROM scd2_adjust('book', 'sales', found_on => today, dry_run => true) a;
            ASSERT written = (SELECT sum(a.written) FROM scd2_adjust('book', 'sales', found_on => today) a),
                format('dry run, seed %s step %s', seed, step);
            adjustments := adjustments + written;
            ASSERT NOT differ($q$SELECT * FROM totals('_for_month', '_rows', 'book')$q$,
                              $q$SELECT * FROM totals('month_of(made_at)', '1', 'sales')$q$),
                format('recalculation, seed %s step %s', seed, step);
            ASSERT (SELECT sum(a.written) FROM scd2_adjust('book', 'sales', found_on => today) a) = 0,
                format('second run, seed %s step %s', seed, step);
        END IF;

        ASSERT NOT differ('TABLE presented', $q$SELECT * FROM totals('_booked_month', '_rows', 'book')$q$)
           AND NOT differ('TABLE presented', $q$SELECT * FROM totals('month_of(made_at)', '_rows', 'book')$q$),
            format('presented, seed %s step %s', seed, step);
    END LOOP;
END $$;

SELECT sum(closes) > 40, sum(adjustments) > 500 FROM generate_series(1, 10) seed, drive(seed);
\set ECHO none
\i test/teardown.sql
