# A logical replication subscriber keeps the history of the tables that it receives, and receives a published history.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $publisher = PostgreSQL::Test::Cluster->new('publisher');
my $subscriber = PostgreSQL::Test::Cluster->new('subscriber');

$publisher->init(allows_streaming => 'logical');
$subscriber->init;
$subscriber->append_conf('postgresql.conf', 'wal_retrieve_retry_interval = 50ms');
$publisher->start;
$subscriber->start;

# A history's versions on the subscriber, each as its key and its value.  A deletion has "-" for a value.
sub versions
{
	my ($history) = @_;

	$publisher->wait_for_catchup('everything');
	return $subscriber->safe_psql('postgres',
		"SELECT string_agg(id || CASE WHEN _deleted THEN '-' ELSE v END, ' ' ORDER BY id, _available_from) FROM $history");
}

my $tables = 'CREATE TABLE accounts (id int PRIMARY KEY, v text); CREATE TABLE events (id int, v text, ts date)';
my $connection = $publisher->connstr . ' dbname=postgres';

$publisher->safe_psql(
	'postgres', qq{
	$tables;
	INSERT INTO accounts VALUES (1, 'A'), (2, 'A'), (3, 'A');
	CREATE PUBLICATION everything FOR ALL TABLES});
$subscriber->safe_psql(
	'postgres', qq{
	$tables;
	CREATE EXTENSION scd2;
	SELECT scd2_track('accounts_history', 'accounts', '{id}'),
	       scd2_track('events_history', 'events', '{id}', effective_column => 'ts', on_late => 'restate');
	SELECT scd2_configure('accounts_history', '{"audit": true}');
	SELECT scd2_attach('accounts_history', 'accounts', deletes => true, row_level => true);
	CREATE SUBSCRIPTION everything CONNECTION '$connection' PUBLICATION everything;
	-- A table that is subscribed already needs no row_level.
	SELECT scd2_attach('events_history', 'events')});
$subscriber->wait_for_subscription_sync;
is(versions('accounts_history'), '1A 2A 3A', 'the initial copy is recorded');

$publisher->safe_psql(
	'postgres', q{
	BEGIN;
	UPDATE accounts SET v = 'X' WHERE id = 1;
	UPDATE accounts SET v = 'B' WHERE id = 1;
	DELETE FROM accounts WHERE id = 2;
	UPDATE accounts SET id = 4 WHERE id = 3;
	COMMIT;
	INSERT INTO events VALUES (1, 'A', '2025-01-05'), (1, 'A', '2025-01-15'), (1, 'B', '2025-01-12')});
is(versions('accounts_history'), '1A 1B 2A 2- 3A 3- 4A', 'the last update of a transaction, a delete and a changed key are recorded');
is(versions('events_history'), '1A 1B 1A', 'a late event is restated, from a table that was attached after it was subscribed');

$publisher->safe_psql('postgres', q{BEGIN; TRUNCATE accounts; INSERT INTO accounts VALUES (1, 'B'), (5, 'A'); COMMIT});
is(versions('accounts_history'), '1A 1B 2A 2- 3A 3- 4A 4- 5A', 'TRUNCATE and a reload in one transaction record only the difference');
is($subscriber->safe_psql('postgres', q{SELECT string_agg(action, ' ') FROM scd2_revisions(NULL::accounts_history, key => '2')}),
	'added closed added', 'those writes are in the audit trail');

$subscriber->safe_psql('postgres', 'DROP SUBSCRIPTION everything');

# Each table's name and a digest of its rows.
my $contents = q{
	SELECT relname, query_to_xml(format('SELECT count(*), md5(string_agg(t::text, chr(10) ORDER BY t::text)) FROM %I t', relname), false, true, '')
	FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' ORDER BY 1};

# Every table has a json column, which has no equality, so a subscriber can find its rows only by a key.
my $setup = q{
	CREATE EXTENSION scd2;
	CREATE TABLE src (id int PRIMARY KEY, v text, ts date, doc json DEFAULT '{}');
	CREATE TABLE feed (id int, v text, ts date);
	CREATE VIEW events AS SELECT *, '{}'::json AS doc FROM feed;
	CREATE TABLE stg (LIKE src INCLUDING ALL);
	CREATE TABLE legacy (LIKE src, since date, until date);
	CREATE TABLE own (LIKE src);
	CREATE TABLE parted (LIKE src, _version_id bigint, PRIMARY KEY (_version_id, id)) PARTITION BY HASH (id);
	CREATE TABLE parted_0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	CREATE TABLE parted_1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	CREATE TABLE own_kept (id int, v text, ts date, doc json);
	INSERT INTO src VALUES (1, 'A', '2025-01-05'), (2, 'A', '2025-01-06');
	INSERT INTO legacy SELECT *, ts FROM src;
	SELECT scd2_track(name, 'src', '{id}') FROM unnest('{synced,own,parted,mirror,imported}'::text[]) name;
	SELECT scd2_track('h', 'events', '{id}', effective_column => 'ts', ignore => '{doc}', on_late => 'reject');
	CREATE TABLE log AS SELECT id, v, make_date(2025, 1, day) AS ts, v = '-' AS gone, '{}'::json AS doc
	FROM (VALUES (1, 'A', 1), (1, 'B', 5), (1, 'B', 7), (1, 'B', 9), (2, 'A', 1), (2, '-', 2)) r (id, v, day);
	ALTER TABLE log ADD PRIMARY KEY (id, ts);
	SELECT scd2_track('purged', 'log', '{id}', effective_column => 'ts', deleted_column => 'gone', on_late => 'reject');
	CREATE TABLE patches (LIKE src, seq int);
	SELECT scd2_track('patched', 'patches', '{id}', effective_column => 'ts', order_by => '{seq}', on_late => 'restate');
	SELECT scd2_configure('patched', '{"keep_if_null": ["*"]}');
	SELECT scd2_configure(name::regclass, '{"audit": true}') FROM unnest('{parted,mirror,imported,purged,patched}'::text[]) name;
	SELECT scd2_correct('h', '[]');
	SELECT scd2_attach('mirror', 'stg', deletes => true);
	SELECT scd2_adopt('adopted', 'legacy', '{id}', from_column => 'since', until_column => 'until');
	SELECT scd2_capture('daily', 'src'), scd2_accumulate('kept', 'src', '{id}'), scd2_accumulate('own_kept', 'src', '{id}'),
	       scd2_close_month('book', 'src', '2025-01', '{}', 'ts')};

my $is_copied = q{SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel};
my $merge = q{SELECT scd2_merge(name::regclass, 'src', complete => true) FROM unnest('{synced,own,parted}'::text[]) name};
my $guarded = q{SELECT scd2_capture('daily', 'src'), scd2_accumulate('kept', 'src', '{id}'), scd2_accumulate('own_kept', 'src', '{id}')};
my @steps = (
	['merges', "$merge; UPDATE src SET v = 'B' WHERE id = 1; $merge"],
	['triggers', q{INSERT INTO stg SELECT * FROM src; UPDATE stg SET v = 'C'; DELETE FROM stg WHERE id = 2}],
	['an import', q{SELECT scd2_import('imported', 'adopted')}],
	['a capture and accumulations', $guarded],
	['a close', q{SELECT scd2_close_month('book', 'src', '2025-01', replace => true)}],
	['an adjustment', q{UPDATE src SET v = 'D'; SELECT scd2_adjust('book', 'src', 'corrected')}],
	[
		'events and rejects', q{
		INSERT INTO feed SELECT id, 'A', date '2020-01-01' + 2 * n FROM generate_series(1, 3) id, generate_series(1, 700) n;
		SELECT scd2_merge('h', 'events');
		INSERT INTO feed VALUES (1, 'late', '2020-01-04');
		SELECT scd2_merge('h', 'events');
		SELECT scd2_merge('h', 'events')}],
	[
		'partial rows', q{
		INSERT INTO patches VALUES (1, 'A', '2025-01-05', NULL, 1), (1, NULL, '2025-01-05', '{}', 2), (1, NULL, '2025-01-05', NULL, 3);
		SELECT scd2_merge('patched', 'patches');
		INSERT INTO patches VALUES (1, 'B', '2025-01-05', NULL, 4);
		SELECT scd2_merge('patched', 'patches')}],
	['a replay', q{SELECT scd2_replay('h')}],
	[
		'corrections', q{
		SELECT scd2_correct('h', '[{"id": 1, "v": "X"}, {"id": 2, "v": "X", "doc": [1]}]', '2020-01-06');
		SELECT scd2_correct('h', '{"id": 2, "v": "Y"}', '2020-01-07', '2020-03-01')}],
	['a window', q{TRUNCATE feed; INSERT INTO feed VALUES (2, 'W', '2020-01-10'); SELECT scd2_replace_window('h', 'events', '2020-01-08'::date, '2020-01-20'::date)}],
	['an erasure', q{SELECT scd2_erase(name::regclass, '1') FROM unnest('{h,own,parted}'::text[]) name}],
	['a rewind', q{SELECT scd2_rewind('h', '2020-02-01'::date)}],
	[
		'purges', q{
		SELECT scd2_merge('purged', 'log');
		SELECT scd2_purge('purged', '2025-01-06'), scd2_purge('purged', '2025-01-10', events_only => true);
		SELECT scd2_purge('h', '2020-01-09')}],
	['TRUNCATE', q{TRUNCATE h; SELECT scd2_merge('h', 'events')}]);

for my $via_root (qw(false true))
{
	my $db = "via_root_$via_root";
	my $dump = $publisher->basedir . "/$db.sql";
	my $origin = $publisher->connstr . " dbname=$db";

	$_->safe_psql('postgres', "CREATE DATABASE $db") for $publisher, $subscriber;
	$publisher->safe_psql($db, $setup);
	$publisher->command_ok(['pg_dump', '--schema-only', '-f', $dump, $db], "$db: the schema is dumped");
	$subscriber->safe_psql($db, slurp_file($dump));
	$publisher->safe_psql($db, "CREATE PUBLICATION everything FOR ALL TABLES WITH (publish_via_partition_root = $via_root)");
	$subscriber->safe_psql($db, "CREATE SUBSCRIPTION $db CONNECTION '$origin' PUBLICATION everything");
	$subscriber->poll_query_until($db, $is_copied) or die 'the initial copy timed out';

	for my $step (@steps)
	{
		$publisher->safe_psql($db, $step->[1]);
		$publisher->wait_for_catchup($db, 'replay', $publisher->lsn('write'));
		is($subscriber->safe_psql($db, $contents), $publisher->safe_psql($db, $contents), "$db: the subscriber has the same rows after $step->[0]");
	}

	# The manual's ways to add a column and a rejects table beforehand.
	for my $node ($subscriber, $publisher)
	{
		$node->safe_psql(
			$db, q{
			ALTER TABLE h ADD extra int;
			SELECT scd2_track('h', 'events', '{id}');
			SELECT scd2_configure('synced', '{"on_invalid": "reject"}');
			SELECT scd2_configure('synced', '{"on_invalid": "error"}')});
	}
	$subscriber->safe_psql($db, "ALTER SUBSCRIPTION $db REFRESH PUBLICATION");
	$subscriber->poll_query_until($db, $is_copied) or die 'the copy of the rejects timed out';
	$publisher->safe_psql($db, q{CREATE VIEW wider AS SELECT id, v, ts + n AS ts, doc, 1 AS extra FROM events, generate_series(1, 2) n; SELECT scd2_merge('h', 'wider')});
	$publisher->wait_for_catchup($db, 'replay', $publisher->lsn('write'));
	is($subscriber->safe_psql($db, $contents), $publisher->safe_psql($db, $contents), "$db: and after a column was added on both servers");
	is($subscriber->safe_psql($db, 'SELECT count(*) FROM synced_scd2_rejects'), 0, "$db: the rejects table outlasts its setting");

	# A search by key for each row, and no scan, is what makes the time linear.
	$subscriber->safe_psql($db, "DROP SUBSCRIPTION $db");
	ok( $subscriber->poll_query_until(
			$db, q{SELECT idx_scan > 2000 AND seq_scan < 100 FROM pg_stat_user_tables WHERE relname = 'h_scd2_events'}),
		"$db: the subscriber finds deleted events by index");

	my $next_run = $publisher->safe_psql($db, q{SELECT max(run_id) + 1 FROM parted_scd2_runs});
	$subscriber->safe_psql($db, "UPDATE src SET v = 'E'; $merge; $guarded; UPDATE stg SET v = 'E'");
	for my $history (qw(synced own parted mirror))
	{
		is($subscriber->safe_psql($db, "SELECT count(*) = count(DISTINCT _version_id), bool_or(v = 'E') FROM $history"),
			't|t', "$db: after a switch-over, $history gets new ids");
	}
	is( $subscriber->safe_psql(
			$db, q{SELECT string_agg(action || ' ' || (version).v, ', ') FROM scd2_revisions(NULL::mirror, key => '1')}),
		'added B, closed B, added C, closed C, added E',
		"$db: its audit trail goes on");
	is($subscriber->safe_psql($db, q{SELECT max(run_id) FROM parted_scd2_runs}), $next_run, "$db: and its runs go on");
	is( $subscriber->safe_psql(
			$db, q{
			INSERT INTO log VALUES (1, 'C', '2025-01-06');
			SELECT unchanged, rejected FROM scd2_merge('purged', 'log', on_late => 'restate')}),
		'6|1',
		"$db: the cut-offs of a purged history hold there too");
	is( $subscriber->safe_psql(
			$db, q{
			INSERT INTO feed VALUES (2, 'older', '2020-01-02');
			SELECT restated FROM scd2_merge('h', 'events', on_late => 'restate')}),
		1,
		"$db: but not that of one that has been emptied since");
}

$subscriber->stop;
$publisher->stop;
done_testing();
