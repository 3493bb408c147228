# A write is dated when it is made, and the traces of one entity are in the order of its writes.
setup
{
	SET client_min_messages = warning;
	CREATE TABLE src (id int, v text, ts date);
	CREATE TABLE marks (at timestamptz);
	CREATE TABLE progress AS SELECT NULL::timestamptz AS since, NULL::timestamptz AS next;
	DO $$ BEGIN
		PERFORM scd2_attach(scd2_track('h', 'src', ARRAY['id'], effective_column => 'ts', on_late => 'restate', current_view => ''), 'src');
		PERFORM scd2_configure('h', jsonb_build_object('audit', true));
	END $$;
}

teardown
{
	DROP TABLE h, src, marks, progress CASCADE;
}

session one
setup { SET client_min_messages = warning; }
step begin { BEGIN; }
step begin_strictly { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM marks; }
step write_a { INSERT INTO src VALUES (1, 'A', '2025-01-01'); }
step add_column { ALTER TABLE h ADD own int DEFAULT 7; }
step commit { COMMIT; }

session two
step write_b { INSERT INTO src VALUES (1, 'B', '2025-01-02'); }
step mark { INSERT INTO marks VALUES (clock_timestamp()); }
step known { SELECT to_jsonb(k) ->> 'own' AS own, v, _available_until IS NULL AS is_open FROM marks, scd2_as_known(NULL::h, at) k ORDER BY v; }
step revisions { SELECT action, (version).v FROM scd2_revisions(NULL::h); }
step write_other { INSERT INTO src VALUES (2, 'C', '2025-01-02'); }
step settle { UPDATE progress SET next = (SELECT min(xact_start) FROM pg_stat_activity WHERE datname = current_database() AND backend_type <> 'autovacuum worker'); }
step follow { SELECT (version).id FROM scd2_revisions(NULL::h, (SELECT since FROM progress)); UPDATE progress SET since = next; }
step turn_off { SELECT scd2_configure('h', jsonb_build_object('audit', false)) ? 'audit' AS audited; }
step turn_on { SELECT scd2_configure('h', jsonb_build_object('audit', true)) ? 'audit' AS audited; }

# An answer is final only once the transactions that were open have ended.
permutation begin write_a mark known commit known

# The second writer of a new entity waits, and is dated after the first.
permutation begin write_a write_b commit revisions

# A trail begins after the writes that are under way.
permutation turn_off begin write_a turn_on commit mark write_b known revisions

# A writer with an older snapshot does not miss a new trail.
permutation turn_off begin_strictly turn_on write_a commit revisions

# A new column is null before it came, also in a version that the snapshot of its ALTER TABLE misses.
permutation begin_strictly write_b mark add_column commit known

# The manual's way to follow revisions meets those of a long transaction, although it has seen later ones.
permutation begin write_a write_other settle follow commit settle follow settle follow
