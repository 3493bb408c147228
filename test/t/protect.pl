# Protected tables go through each way of dumping, restoring and replicating, and are protected afterwards.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');
my $subscriber = PostgreSQL::Test::Cluster->new('subscriber');
my $dumps = PostgreSQL::Test::Utils::tempdir();

$node->init(allows_streaming => 'logical');
$subscriber->init;
$subscriber->append_conf('postgresql.conf', 'wal_retrieve_retry_interval = 50ms');
$_->append_conf('postgresql.conf', "client_min_messages = error\ntimezone = UTC") for $node, $subscriber;
$_->start for $node, $subscriber;

my $loads = q{SELECT scd2_merge('h', 'src'), scd2_merge('parted', 'src'), scd2_accumulate('kept', 'src', '{id}')};

$node->safe_psql('postgres', 'CREATE DATABASE original');
$node->safe_psql(
	'original', qq{
	CREATE EXTENSION scd2;
	CREATE TABLE src AS SELECT id, 'A' AS v, date '2025-01-01' AS ts FROM generate_series(1, 4) id;
	ALTER TABLE src ADD PRIMARY KEY (id);
	CREATE TABLE parted (LIKE src) PARTITION BY LIST (id);
	CREATE TABLE parted_1 PARTITION OF parted FOR VALUES IN (1);
	SELECT scd2_track('h', 'src', '{id}', effective_column => 'ts'), scd2_track('parted', 'src', '{id}');
	SELECT scd2_accumulate('kept', 'src', '{id}');
	SELECT scd2_configure(history, '{"protect": true}') FROM scd2_tables;
	CREATE TABLE parted_later PARTITION OF parted DEFAULT;
	ALTER TABLE parted_1 REPLICA IDENTITY FULL;
	ALTER TABLE parted_later REPLICA IDENTITY FULL;
	$loads;
	UPDATE src SET ts = ts + 1, v = CASE id WHEN 2 THEN 'B' ELSE v END;
	$loads});

my $contents = q{
	SELECT relname, query_to_xml(format('SELECT md5(string_agg(t::text, chr(10) ORDER BY t::text)) FROM %I t', relname), false, true, '')
	FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' ORDER BY 1};
my @accidents = (
	'DELETE FROM h_current', 'TRUNCATE parted_later', 'DROP TABLE parted_1', 'INSERT INTO kept TABLE kept',
	'DROP TABLE h_scd2_events', 'TRUNCATE h_scd2_events', 'ALTER TABLE h RENAME TO old', 'DROP SCHEMA public CASCADE');

# Checks that a database has the original's rows, refuses each accident, and can be loaded.
sub is_protected_copy
{
	my ($server, $database, $label) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my (undef, undef, $errors) = $server->psql($database, join(";\n", @accidents), on_error_stop => 0);

	is(scalar(() = $errors =~ /ERROR: .* protected table/g), scalar @accidents, "$label: each accident is refused");
	is($server->safe_psql($database, $contents), $node->safe_psql('original', $contents), "$label: the rows are the original's");
	is( $server->safe_psql(
			$database, q{
			BEGIN;
			UPDATE src SET ts = ts + 1, v = 'Z';
			SELECT changed FROM unnest('{h,parted}'::regclass[]) history, scd2_merge(history, 'src');
			SELECT count(*) FROM scd2_status WHERE protected;
			ROLLBACK}),
		"4\n4\n3",
		"$label: loads go on");
	return;
}

# Runs pg_restore once for each list of options, into a new database.
sub restores
{
	my ($database, @runs) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	$node->safe_psql('postgres', "CREATE DATABASE $database");
	$node->command_ok([ 'pg_restore', '--exit-on-error', '-d', $database, @{$_}, "$dumps/whole" ], "$database: restored with (@{$_})") for @runs;
	is_protected_copy($node, $database, $database);
	return;
}

$node->command_ok([ 'pg_dump', '-Fd', '-j', '2', '-f', "$dumps/whole", 'original' ], 'dumped');
restores('parallel', [ '-j', '4' ]);
restores('cleaned', [], ['--clean'], [ '--clean', '--if-exists', '-j', '2' ]);
restores('data_only', ['--schema-only'], [ '--data-only', '-j', '2' ]);
restores('without_triggers', ['--schema-only'], [ '--data-only', '--disable-triggers' ]);

# These would replace the table or add to it, but leave its trigger in place.
$node->command_fails([ 'pg_restore', '-d', 'cleaned', '--clean', '-t', 'kept', '-t', 'parted_1', "$dumps/whole" ], 'single tables are not replaced');
$node->command_fails([ 'pg_restore', '-d', 'cleaned', '--data-only', '-t', 'h', "$dumps/whole" ], 'a filled table takes no data');
is_protected_copy($node, 'cleaned', 'after those');

$node->command_ok([ 'pg_dump', '--clean', '--if-exists', '-f', "$dumps/plain", 'original' ], 'plain: dumped');
$node->command_ok([ 'psql', '-X', '-q', '-v', 'ON_ERROR_STOP=1', '-f', "$dumps/plain", 'cleaned' ], 'plain: restored over a protected copy');
is_protected_copy($node, 'cleaned', 'plain');

# The subscriber's tables are protected from the start, and take the initial copy and all later changes.
my $origin = $node->connstr . ' dbname=original';

$subscriber->command_ok([ 'pg_restore', '--exit-on-error', '-d', 'postgres', '--schema-only', "$dumps/whole" ], 'the subscriber has the schema');
$node->safe_psql('original', 'CREATE PUBLICATION everything FOR ALL TABLES');
$subscriber->safe_psql('postgres', "CREATE SUBSCRIPTION everything CONNECTION '$origin' PUBLICATION everything");
$subscriber->wait_for_subscription_sync;
$node->safe_psql(
	'original', qq{
	UPDATE src SET ts = ts + 1, v = 'C';
	$loads;
	SELECT scd2_erase('h', '1'), scd2_erase('parted', '1');
	$loads});
$node->wait_for_catchup('everything', 'replay', $node->lsn('write'));
$subscriber->safe_psql('postgres', 'DROP SUBSCRIPTION everything');
is_protected_copy($subscriber, 'postgres', 'subscriber');

$_->stop for $node, $subscriber;
done_testing();
