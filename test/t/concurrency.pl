# Eight connections merge, write through triggers and read, on overlapping keys, at each isolation level.
# None fails but with 40001 at the stricter levels, and every committed write is kept.
# CONCURRENCY_SECONDS is the time for each level.  If it is set, the backends' memory must stay flat.
use strict;
use warnings FATAL => 'all';

use FindBin;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $is_soak = !!$ENV{CONCURRENCY_SECONDS};
my $seconds = $ENV{CONCURRENCY_SECONDS} || 2;
my $files = "$FindBin::RealBin/concurrency";
my %weights = (events => 20, merge_events => 1, upsert => 6, delete => 3, merge_export => 1, read => 3, $is_soak ? (memory => 1) : ());
my @scripts = map { ('-f', "$files/$_.pgbench\@$weights{$_}") } sort keys %weights;

my $node = PostgreSQL::Test::Cluster->new('main');

$node->init;
$node->append_conf('postgresql.conf', "client_min_messages = error\nlog_statement = none\ntimezone = UTC");
$node->start;
$node->safe_psql('postgres', slurp_file("$files/setup.sql"));

foreach my $level ('read committed', 'repeatable read', 'serializable')
{
	my ($report, $error) = (q{}, q{});

	# pgbench counts deadlocks and serialization failures, and goes on.  Any other error makes it fail.
	$node->safe_psql('postgres', "ALTER DATABASE postgres SET default_transaction_isolation = '$level'");
	ok( run_log(
			[ 'pgbench', '-n', '-c', '8', '-j', '2', '-T', $seconds, '--failures-detailed', @scripts, $node->connstr('postgres') ],
			'>', \$report, '2>', \$error),
		"$level: no connection is ended by an error, and no reader sees a broken entity") or diag $error;
	like($report, qr/^number of deadlock failures: 0 /m, "$level: no deadlock");
	like($report, qr/^number of serialization failures: 0 /m, "$level: no serialization failure") if $level eq 'read committed';

	next if !$is_soak;
	diag "$level: $_" foreach $report =~ /^(number of (?:transactions actually|serialization).*)/mg;
}
$node->safe_psql('postgres', 'ALTER DATABASE postgres RESET default_transaction_isolation');

sub finds_nothing
{
	my ($query, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return is($node->safe_psql('postgres', "SELECT count(*) FROM ($query) problems"), 0, $name);
}

is( $node->safe_psql(
		'postgres', 'SELECT (SELECT count(*) > 100 FROM events) AND EXISTS (TABLE merged) AND min(v) < 0 AND max(v) > 0 FROM written'),
	't',
	'both triggers and merges wrote to each history');

finds_nothing(q{SELECT FROM scd2_check('e')}, 'event time: scd2_check finds nothing wrong');
finds_nothing(
	q{WITH winners AS (SELECT DISTINCT ON (id, at) * FROM (TABLE events UNION ALL TABLE merged) a ORDER BY id, at, seq DESC),
	       wanted AS (SELECT * FROM (SELECT *, lag(v) OVER (PARTITION BY id ORDER BY at) AS before FROM winners) c WHERE v IS DISTINCT FROM before)
	  SELECT FROM wanted w FULL JOIN e ON (e.id, e._available_from, e.v) = (w.id, w.at, w.v) WHERE w.id IS NULL OR e.id IS NULL},
	'event time: the versions are exactly those that the committed events imply');

finds_nothing(q{SELECT FROM scd2_check('m')}, 'sync time: scd2_check finds nothing wrong');
finds_nothing('TABLE written EXCEPT ALL SELECT id, v FROM m WHERE NOT _deleted', 'sync time: each committed value has a version');
finds_nothing('SELECT id, v FROM m WHERE NOT _deleted EXCEPT ALL TABLE written', 'sync time: no version is repeated or uncommitted');
finds_nothing(
	'SELECT FROM mirrored t FULL JOIN m_current c USING (id) WHERE t.v IS DISTINCT FROM c.v AND (c.v < 0) IS NOT TRUE',
	'sync time: the history mirrors the table, unless a merge wrote last');

foreach my $history (qw(e m))
{
	finds_nothing(
		qq{SELECT FROM (SELECT percentile_disc(ARRAY(SELECT generate_series(0, 40) / 40.0::float8)) WITHIN GROUP (ORDER BY written_at)
		               FROM scd2_revisions(NULL::$history)) s (times), unnest(times) known_at, LATERAL (
		       SELECT _available_until, lead(_available_from) OVER (PARTITION BY id ORDER BY _available_from) AS next
		       FROM scd2_as_known(NULL::$history, known_at)) k WHERE _available_until IS DISTINCT FROM next},
		"$history: as it was known at earlier moments, each entity's versions tile time");
	finds_nothing("SELECT FROM scd2_status, scd2_as_known(NULL::$history, audited_since) WHERE history = '$history'::regclass",
		"$history: every version is in the trail");
}

if ($is_soak)
{
	my $growth = $node->safe_psql('postgres', 'TABLE growth') or die "no backend's memory was sampled\n";

	diag "Each backend's private memory at the end was at most $growth times that after a third of its time.";
	cmp_ok($growth, '<=', 1.25, 'memory stays flat');
}

$node->stop;
done_testing();
