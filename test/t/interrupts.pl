# A job that is cancelled, timed out or short of disk leaves nothing, and its connection can run it again.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use IPC::Run;
use Test::More;
use Workload qw(start_node jobs renew state_of);

my $node = start_node();
my @jobs = jobs($node);
my $steps = $ENV{TIMEOUTS} // 6;

# One line for each attempt: its SQLSTATE, and the state that it leaves before it is rolled back.
# A timeout at a statement's very end may strike the next one, so the two are sent together.
sub attempts
{
	my ($job, @settings) = @_;
	my $script = join q{}, map { <<"SQL" } @settings;
BEGIN;
SAVEPOINT attempt;
SET LOCAL $_;
$job->{statement} \\; SET LOCAL statement_timeout = 0 \\g /dev/null
\\set outcome :SQLSTATE
\\if :ERROR
ROLLBACK TO attempt;
\\endif
SELECT :'outcome', state('$job->{target}');
ROLLBACK;
SQL
	my (undef, $output) = $node->psql('work', "$script$job->{statement};", on_error_stop => 0);
	return split /\n/, $output;
}

foreach my $job (@jobs)
{
	# Spread over its length, so that they strike every phase.  The second half has it spill.
	my @timeouts = map { 'statement_timeout = ' . int(2 + 1000 * $job->{seconds} * $_ / $steps) } 0 .. $steps - 1;
	my $cramped = q{work_mem = '64kB'; SET LOCAL maintenance_work_mem = '1MB'; SET LOCAL };

	renew($node);
	my @got = attempts($job, (map { $_ % 2 ? "$cramped$timeouts[$_]" : $timeouts[$_] } 0 .. $#timeouts));
	my @stopped = grep { $_ eq "57014|$job->{before}" } @got;

	ok(@stopped > 0, "$job->{name}: timed out " . @stopped . ' times');
	is(@stopped + grep({ $_ eq "00000|$job->{after}" } @got), $steps, "$job->{name}: each attempt did all or nothing") or diag explain \@got;
	is(state_of($node, $job), $job->{after}, "$job->{name}: then it works");

	my @allowed = ("53400|$job->{before}", $job->{spills} eq 't' ? () : "00000|$job->{after}");

	renew($node);
	my ($outcome) = attempts($job, "${cramped}temp_file_limit = '64kB'");
	ok(grep({ $_ eq $outcome } @allowed), "$job->{name}: temp_file_limit") or diag $outcome;
}
is($node->safe_psql('work', 'SELECT count(*) FROM pg_ls_tmpdir()'), 0, 'no temporary file is left');

# Returns the error of a statement that is cancelled once it waits in this way.
sub cancel_at
{
	my ($wait, $statement) = @_;
	my $output = q{};
	my $waiter = "FROM pg_stat_activity WHERE '$wait' IN (wait_event, wait_event_type)";
	my $psql = IPC::Run::start([ 'psql', '-X', '-d', $node->connstr('work'), '-c', $statement ], '>&', \$output);

	$node->poll_query_until('work', "SELECT count(*) = 1 $waiter") or die "nothing waits for $wait\n";
	$node->safe_psql('work', "SELECT pg_cancel_backend(pid) $waiter");
	$psql->finish;
	return $output;
}

my ($merge) = @jobs;
my $cancelled = qr/canceling statement due to user request/;

renew($node);
$node->safe_psql('work', q{CREATE VIEW stalled AS SELECT * FROM day1 WHERE id <> 9999 OR pg_sleep(600) IS NULL});
like(cancel_at('PgSleep', q{SELECT scd2_merge('plain', 'stalled')}), $cancelled, 'cancelled in its source');
$node->safe_psql('work', "BEGIN; $merge->{statement}; PREPARE TRANSACTION 'ahead'");
like(cancel_at('Lock', $merge->{statement}), $cancelled, 'cancelled in the queue');
$node->safe_psql('work', q{ROLLBACK PREPARED 'ahead'});
is(state_of($node, $merge), $merge->{before}, 'neither left anything');

# Unless it is stopped, each of these runs for hours.
foreach my $reader (
	q{scd2_snapshots(NULL::plain, 'day', '2025-01-01', '2290-01-01') WITH ORDINALITY},
	q{generate_series(1, 1000000) n, scd2_periods('day', date '2025-01-01' + n, date '2200-01-01' + n)},
	q{generate_series(1, 1000000) n, scd2_change_counts(NULL::plain, first_day => date '2025-01-01' - n % 2)},
	q{generate_series(1, 1000000) n, scd2_diff(NULL::audited_joined, '2025-01-01', date '2025-01-10' + n % 2)},
	q{generate_series(1, 1000000) n, scd2_spans(NULL::kept_shown, CASE WHEN n > 0 THEN '{v}'::text[] END)},
	q{generate_series(1, 1000000) n, scd2_as_known(NULL::kept, now() + n * interval '1 microsecond')})
{
	my (undef, undef, $error) = $node->psql('work', "SET statement_timeout = 200; SELECT count(*) FROM $reader");
	like($error, qr/statement timeout/, "times out: $reader");
}

done_testing();
