-- Functions that turn a load's short cuts on and off.  They go into the first schema of the search path.

-- Has loads use workers on tables of any size, or leaves that to the planner, until the transaction ends.
CREATE FUNCTION force_workers(forced boolean) RETURNS void LANGUAGE sql AS $$
    SELECT set_config(name, CASE WHEN forced THEN '0' END, true) FROM unnest('{min_parallel_table_scan_size,min_parallel_index_scan_size,parallel_setup_cost}'::text[]) name
$$;

-- Starting workers is slow beside a small load.  So a model forces them in every fifth round, or as test.workers_every says.
CREATE FUNCTION has_workers(round int) RETURNS boolean
RETURN round % coalesce(current_setting('test.workers_every', true)::int, 5) = 0;

-- Picks a load's short cuts at random.
CREATE FUNCTION vary_short_cuts(round int) RETURNS void LANGUAGE sql AS $$
    SELECT set_config('scd2.filter', (ARRAY['on', 'off', 'auto', 'tiny'])[1 + floor(random() * 4)], true),
           force_workers(has_workers(round))
$$;
