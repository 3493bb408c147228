# A call reports its progress once it has run for ten seconds, however few its rows.
use strict;
use warnings FATAL => 'all';

use IPC::Run;
use PostgreSQL::Test::Cluster;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');

$node->init;
$node->start;
$node->safe_psql(
	'postgres', q{
	CREATE EXTENSION scd2;
	CREATE VIEW quick AS SELECT 1 AS id;
	CREATE VIEW slow AS SELECT id FROM generate_series(1, 3) id WHERE id <> 2 OR pg_sleep(10.1) IS NOT NULL;
	SELECT scd2_accumulate('kept', 'quick', '{id}'), scd2_close_month('adjusted', 'quick', '2025-01', '{}')});

# Each call, its result, and how its report starts.
my @calls = (
	[q{SELECT inserted FROM scd2_merge(scd2_track('h', 'slow', '{id}'), 'slow')}, 3, 'history "h": reading the source; 1 source rows read in'],
	[q{SELECT inserted FROM scd2_accumulate('kept', 'slow', '{id}')}, 2, 'table "kept": reading the source;'],
	[q{SELECT inserted FROM scd2_accumulate('first', 'slow', '{id}')}, 3, 'table "first": building the index; 3 source rows read in'],
	[q{SELECT written FROM scd2_capture('daily', 'slow')}, 3, 'table "daily": copying the source; 1 source rows read in'],
	[q{SELECT written FROM scd2_close_month('book', 'slow', '2025-01', '{}')}, 3, 'ledger "book": copying the source; 1 source rows read in'],
	[q{SELECT written FROM scd2_adjust('adjusted', 'slow', month => '2025-01')}, 2, 'ledger "adjusted": comparing months;']);

# They run at once, so that the test waits only once.
my (@rows, @notices);
my @clients = map { IPC::Run::start(['psql', '-XAt', '-d', $node->connstr('postgres'), '-c', $calls[$_][0]], \undef, \$rows[$_], \$notices[$_]) } 0 .. $#calls;

for my $i (0 .. $#calls)
{
	my ($call, $result, $report) = @{ $calls[$i] };

	$clients[$i]->finish;
	is($rows[$i], "$result\n", "it writes: $call");
	like($notices[$i], qr/NOTICE: \s+ \Q$report\E .* \s \d\d+ \s s/x, "it reports: $call");
}

done_testing();
