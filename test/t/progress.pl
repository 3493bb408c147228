# A load reports its progress once it has run for ten seconds, however few its rows.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');

$node->init;
$node->start;

my (undef, $rows, $notices) = $node->psql(
	'postgres', q{
	CREATE EXTENSION scd2;
	CREATE VIEW slow AS SELECT id FROM generate_series(1, 3) id WHERE id <> 2 OR pg_sleep(10.1) IS NOT NULL;
	SELECT inserted FROM scd2_merge(scd2_track('h', 'slow', '{id}'), 'slow')});

is($rows, 3, 'it loads');
like($notices, qr/NOTICE: \s+ history \s "h": \s reading \s the \s source; \s 1 \s source \s rows? \s read \s in \s \d\d+ \s s/x, 'it reports');

done_testing();
