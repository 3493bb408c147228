# The server is killed at a random point of each job, and recovers with all of it or nothing.
# CRASHES says how often (once for each job), and SEED picks the points.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use IPC::Run;
use Test::More;
use Time::HiRes qw(sleep);
use Workload qw(start_node jobs renew state_of);

my $node = start_node();
my @jobs = jobs($node);
my %outcomes;

note 'SEED=' . srand($ENV{SEED} // time);

# Versions are written without the executor, so the indexes must be compared with them.
my $has_amcheck = $node->safe_psql('base', q{SELECT count(*) FROM pg_available_extensions WHERE name = 'amcheck'});
$node->safe_psql('base', 'CREATE EXTENSION amcheck') if $has_amcheck;

sub crash_during
{
	my ($job) = @_;
	my $output = q{};
	my $psql = IPC::Run::start([ 'psql', '-X', '-d', $node->connstr('work'), '-c', $job->{statement} ], '>&', \$output);

	sleep rand 1.25 * $job->{seconds};
	$node->stop('immediate');
	$psql->finish;
	$node->start;
	return $output =~ /^(?:[(]1 row[)]|UPDATE)/m;
}

foreach my $round (0 .. ($ENV{CRASHES} // @jobs) - 1)
{
	my $job = $jobs[ $round % @jobs ];

	renew($node);
	my $was_confirmed = crash_during($job);
	my $is_lost = !$was_confirmed && state_of($node, $job) eq $job->{before};

	$outcomes{ $is_lost ? 'nothing' : 'all' }++;
	$node->safe_psql('work', $job->{statement}) if $is_lost;
	is(state_of($node, $job), $job->{after}, "$job->{name}: " . ($is_lost ? 'left nothing, and works again' : 'left all'));

	next if !$has_amcheck;
	is( $node->psql(
			'work', qq{SELECT bt_index_check(indexrelid, true) FROM pg_index JOIN pg_class c ON c.oid = indrelid
			           WHERE relkind = 'r' AND relname ~ '^$job->{target}'}),
		0,
		"$job->{name}: the indexes match the rows");
}

diag sprintf '%d crashes left all, and %d nothing', $outcomes{all} // 0, $outcomes{nothing} // 0 if $ENV{CRASHES};
done_testing();
