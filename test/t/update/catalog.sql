-- Each object of the extension on a line, with its definition, comment and rights, and without OIDs.
SELECT regexp_replace(concat_ws(' ', pg_describe_object(classid, objid, 0), obj_description(objid, classid::regclass::name),
    (SELECT concat_ws(' ', pg_get_function_arguments(oid), pg_get_function_result(oid), proacl,
                      CASE WHEN prokind <> 'a' THEN pg_get_functiondef(oid) END)
     FROM pg_proc WHERE (tableoid, oid) = (classid, objid)),
    (SELECT a::text FROM pg_aggregate a WHERE (classid, objid) = ('pg_proc'::regclass, aggfnoid)),
    (SELECT ROW(typtype, typlen, typbyval, typalign, typstorage, typcategory, typispreferred,
                typinput, typoutput, typreceive, typsend, typacl)::text
     FROM pg_type WHERE (tableoid, oid) = (classid, objid)),
    (SELECT ROW(castfunc::regprocedure, castcontext, castmethod)::text FROM pg_cast WHERE (tableoid, oid) = (classid, objid)),
    (SELECT concat_ws(' ', relacl, reloptions, pg_get_viewdef(c.oid),
                      (SELECT string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum)
                       FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0))
     FROM pg_class c WHERE (c.tableoid, c.oid) = (classid, objid)),
    (SELECT ROW(evtevent, evttags, evtenabled, evtfoid::regproc)::text FROM pg_event_trigger WHERE (tableoid, oid) = (classid, objid))),
    '\s+', ' ', 'g')
FROM pg_depend
WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'scd2')
ORDER BY 1;
