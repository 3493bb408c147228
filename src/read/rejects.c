/*
 * rejects.c
 *	  scd2_rejects: lists the rows that were set aside.
 */
#include "postgres.h"

#include "funcapi.h"

#include "read/read.h"

/*
 * scd2_rejects(history): the rows that were set aside.  The caller must be able to read
 * the whole history; the companion is then read as its owner.  Takes AccessShareLock on
 * both.
 */
SCD2_FUNCTION(scd2_rejects, 1, 4)
{
	Oid relid = scd2_relation_argument(fcinfo, 0, "history");
	Oid companion;

	scd2_require_rights(relid, ACL_SELECT);
	scd2_require_local_state(relid);
	companion = scd2_find_companion(scd2_describe_history(relid), COMPANION_REJECTS);

	InitMaterializedSRF(fcinfo, 0);
	if (OidIsValid(companion))
	{
		SavedRole saved = scd2_enter_owner(companion);

		scd2_return_query(fcinfo,
						  psprintf("SELECT nullif(_scd2_run_id, 0), _scd2_reason, _scd2_key, _scd2_row FROM %s"
								   " ORDER BY _scd2_run_id, _scd2_key, _scd2_at, _scd2_row",
								   scd2_relation_sql(companion)),
						  NULL);
		scd2_leave_role(saved);
	}
	return (Datum) 0;
}
