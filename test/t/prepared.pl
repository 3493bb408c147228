# A prepared job is unseen and holds off other writers until it is decided, also across a crash.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use Test::More;
use Workload qw(start_node jobs renew state_of);

my $node = start_node();

foreach my $job (jobs($node, 'merge', 'trigger', 'adjust'))
{
	my $prepare = "BEGIN; $job->{statement}; PREPARE TRANSACTION 'job';";

	# The connection must forget the first transaction, although it has not seen it end.
	renew($node);
	$node->safe_psql('work', "$prepare ROLLBACK PREPARED 'job'; $prepare");
	$node->stop('immediate');
	$node->start;
	is(state_of($node, $job), $job->{before}, "$job->{name}: readers neither see it nor wait");

	my (undef, undef, $error) = $node->psql('work', "SET lock_timeout = 100; $job->{statement}");
	like($error, qr/lock timeout/, "$job->{name}: another writer waits");

	$node->safe_psql('work', q{COMMIT PREPARED 'job'});
	is(state_of($node, $job), $job->{after}, "$job->{name}: committed");
}

done_testing();
