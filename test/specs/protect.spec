# A statement that waits while protection is turned on is refused, even under an older snapshot.
setup
{
	SET client_min_messages = warning;
	CREATE TABLE src AS SELECT 1 AS id;
	CREATE TABLE h (LIKE src) PARTITION BY LIST (id);
	CREATE TABLE h_1 PARTITION OF h FOR VALUES IN (1);
	DO $$ BEGIN PERFORM scd2_track('h', 'src', ARRAY['id'], current_view => ''); END $$;
}

teardown
{
	DO $$ BEGIN PERFORM scd2_configure('h', jsonb_build_object('protect', false)); END $$;
	DROP TABLE h, src CASCADE;
}

session owner
step protect { BEGIN; SELECT scd2_configure('h', jsonb_build_object('protect', true)) ? 'protect' AS protected; }
step commit { COMMIT; }
step status { SELECT protected FROM scd2_status; }

session other
setup { SET client_min_messages = warning; }
step begin { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM src; }
step drop { DROP TABLE h CASCADE; }
step delete { DELETE FROM h_1; }
step add { CREATE TABLE h_2 PARTITION OF h FOR VALUES IN (2); }
step end { COMMIT; }

permutation begin protect drop commit end
permutation begin protect delete commit end
permutation begin protect add commit end status
