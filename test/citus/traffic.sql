-- The rows that pass between the coordinator and the workers during a statement.  Each of the
-- workers' top-level statements came from the coordinator, and counts the rows that it sent or took.
CREATE FUNCTION traffic(statement text) RETURNS numeric LANGUAGE plpgsql AS $$
BEGIN
    PERFORM run_command_on_workers('SELECT pg_stat_statements_reset()');
    EXECUTE statement;
    RETURN (SELECT sum(result::bigint) FROM run_command_on_workers(
        $q$SELECT coalesce(sum(rows), 0) FROM pg_stat_statements WHERE toplevel AND query ~ '_\d{6}'$q$));
END $$;
