-- Corrects "v" of entity 1 in "h", and shows the counts and the result.
CREATE FUNCTION fix(v text, since numeric DEFAULT NULL, until numeric DEFAULT NULL) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text := (SELECT counts(c) FROM scd2_correct('h', jsonb_build_object('id', 1, 'v', v), t(since), t(until)) c);
BEGIN
    RETURN concat(result, ' => ', timeline());
END $$;
