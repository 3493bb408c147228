# A logical replication subscriber keeps the history of the tables that it receives.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use Test::More;

my $publisher = PostgreSQL::Test::Cluster->new('publisher');
my $subscriber = PostgreSQL::Test::Cluster->new('subscriber');

$publisher->init(allows_streaming => 'logical');
$subscriber->init;
$publisher->start;
$subscriber->start;

# The server refuses to update or delete in a published table that has no replica identity.
$publisher->safe_psql('postgres', 'CREATE DATABASE published');
my ($status, undef, $error) = $publisher->psql(
	'published', q{
	CREATE EXTENSION scd2;
	CREATE PUBLICATION everything FOR ALL TABLES;
	CREATE TABLE src AS SELECT 1 AS id, date '2025-01-01' + n AS ts FROM generate_series(1, 2) n;
	SELECT scd2_track('h', 'src', '{id}', effective_column => 'ts', on_late => 'reject');
	SELECT scd2_merge('h', 'src'), scd2_erase('h', '1');
	TRUNCATE h;
	SELECT scd2_capture('daily', 'src'), scd2_accumulate('kept', 'src', '{ts}'), scd2_close_month('book', 'src', '2025-01', '{}');
	ALTER TABLE src REPLICA IDENTITY FULL;
	UPDATE src SET id = 2;
	SELECT scd2_capture('daily', 'src'), scd2_accumulate('kept', 'src', '{ts}'), scd2_close_month('book', 'src', '2025-01', replace => true)});
is($status, 0, 'companions and guarded tables stay writable when all tables are published') or diag $error;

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

$subscriber->stop;
$publisher->stop;
done_testing();
