# Eight connections load, repair, reshape and read, on overlapping keys, at each isolation level.
# None fails but with 40001 at the stricter levels, and every committed write is kept.
# CONCURRENCY_SECONDS is the time for each mix and level.  If it is set, the backends' memory must stay flat.
use strict;
use warnings FATAL => 'all';

use FindBin;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $is_soak = !!$ENV{CONCURRENCY_SECONDS};
my $files = "$FindBin::RealBin/concurrency";

# Each mix has its tables in a file of its name.  The numbers are its scripts' weights.
# A soak changes the clock seldom: that makes or drops a table, and the server's caches keep something of each.
my %mixes = (
	loads => { events => 20, merge_events => 1, upsert => 6, delete => 3, merge_export => 1, read => 3 },
	repairs => { patch => 6, merge_patches => 2, erase => 1, redact => 1, correct => 1, purge => 1, read_views => 2 },
	shapes => { shape => 20, follow => 5, rename => 5, rekey => 5, clock => $is_soak ? 1 : 5, stack => 5, read_shape => 10 });

# Transactions for each connection, unless a time is given.
my %lengths = (loads => 200, repairs => 40, shapes => 40);

my $node = PostgreSQL::Test::Cluster->new('main');

$node->init;
$node->append_conf('postgresql.conf', "client_min_messages = error\nlog_statement = none\ntimezone = UTC");
$node->start;
$node->safe_psql('postgres', slurp_file("$files/$_.sql")) foreach 'setup', sort keys %mixes;

sub run_mix
{
	my ($mix, $level) = @_;
	my %weights = (%{ $mixes{$mix} }, $is_soak ? (memory => 1) : ());
	my @scripts = map { ('-f', "$files/$_.pgbench\@$weights{$_}") } sort keys %weights;
	my @length = $is_soak ? ('-T', $ENV{CONCURRENCY_SECONDS}) : ('-t', $lengths{$mix});
	my ($report, $error) = (q{}, q{});

	# pgbench counts deadlocks and serialization failures, and goes on.  Any other error makes it fail.
	$node->safe_psql('postgres', "ALTER DATABASE postgres SET default_transaction_isolation = '$level'");
	ok( run_log(
			[ 'pgbench', '-n', '-c', '8', '-j', '2', @length, '--failures-detailed', @scripts, $node->connstr('postgres') ],
			'>', \$report, '2>', \$error),
		"$mix, $level: no connection is ended by an error, and no reader sees a broken entity") or diag $error;
	like($report, qr/^number of deadlock failures: 0 /m, "$mix, $level: no deadlock");
	like($report, qr/^number of serialization failures: 0 /m, "$mix, $level: no serialization failure") if $level eq 'read committed';

	return if !$is_soak;
	diag "$mix, $level: $_" foreach $report =~ /^(number of (?:transactions actually|serialization).*)/mg;
	return;
}

foreach my $mix (sort keys %mixes)
{
	run_mix($mix, $_) foreach 'read committed', 'repeatable read', 'serializable';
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

finds_nothing("SELECT FROM scd2_check('$_')", "$_: scd2_check finds nothing wrong") foreach qw(e m p p_shown p_joined s s_shown x);
is($node->safe_psql('postgres', q{SELECT string_agg(history::text, ' ' ORDER BY history::text) FROM scd2_status WHERE protected}),
	'm p s x', 'protection has lasted');

finds_nothing(
	q{WITH winners AS (SELECT DISTINCT ON (id, at) * FROM (TABLE events UNION ALL TABLE merged) a ORDER BY id, at, seq DESC),
	       wanted AS (SELECT * FROM (SELECT *, lag(v) OVER (PARTITION BY id ORDER BY at) AS before FROM winners) c WHERE v IS DISTINCT FROM before)
	  SELECT FROM wanted w FULL JOIN e ON (e.id, e._available_from, e.v) = (w.id, w.at, w.v) WHERE w.id IS NULL OR e.id IS NULL},
	'event time: the versions are exactly those that the committed events imply');

finds_nothing('TABLE written EXCEPT ALL SELECT id, v FROM m WHERE NOT _deleted', 'sync time: each committed value has a version');
finds_nothing('SELECT id, v FROM m WHERE NOT _deleted EXCEPT ALL TABLE written', 'sync time: no version is repeated or uncommitted');
finds_nothing(
	'SELECT FROM mirrored t FULL JOIN m_current c USING (id) WHERE t.v IS DISTINCT FROM c.v AND (c.v < 0) IS NOT TRUE',
	'sync time: the history mirrors the table, unless a merge wrote last');

sub same_rows
{
	my ($got, $wanted, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return is(
		$node->safe_psql(
			'postgres', qq{WITH got AS ($got), wanted AS ($wanted)
			               (SELECT 'extra', * FROM (TABLE got EXCEPT ALL TABLE wanted) d LIMIT 5) UNION ALL
			               (SELECT 'missing', * FROM (TABLE wanted EXCEPT ALL TABLE got) d LIMIT 5) UNION ALL
			               SELECT 'no rows', got.* FROM (SELECT) one LEFT JOIN got ON false WHERE NOT EXISTS (TABLE wanted)}),
		q{}, $name);
}

is($node->safe_psql('postgres', q{SELECT string_agg(DISTINCT how, ' ') FROM repaired WHERE EXISTS (TABLE patched)}),
	'correct erase purge redact', 'each kind of repair met loads');
same_rows(
	'SELECT id, hour(n), a, b, note, mail FROM generate_series(0, 12) n, scd2_asof(NULL::p, hour(n))',
	'TABLE wanted_patches',
	'partial rows: each hour has the values that the committed rows and repairs imply');
foreach my $table (qw(p p_scd2_events p_scd2_trail))
{
	finds_nothing("SELECT FROM $table JOIN repaired USING (id) WHERE how = 'erase' OR (how = 'redact' AND mail IS NOT NULL)",
		"$table: no load brought back what was erased or redacted");
}
finds_nothing(q{SELECT FROM p JOIN repaired USING (id) WHERE how = 'purge' AND _available_from < hour(-1)},
	'no load brought back what was purged');

is( $node->safe_psql('postgres', q{SELECT count(DISTINCT change), (SELECT pg_typeof(size) FROM s LIMIT 1) FROM reshaped}),
	'6|text', 'the name, the key and the clock were each set both ways, and the type followed');
same_rows(
	q{SELECT id, tenant, v, size::int, coalesce(to_jsonb(s) ->> 'left_name', to_jsonb(s) ->> 'right_name')::int FROM s},
	'SELECT id, tenant, v, size, id FROM (TABLE shapes UNION ALL TABLE shaped) committed',
	'changes of shape: each committed row has one version, with all its values');

$node->safe_psql('postgres', q{SELECT scd2_merge('x', 'exports', complete => true)});
same_rows(
	'SELECT id, v, at FROM (SELECT DISTINCT exported_at FROM exports) times (at), scd2_asof(NULL::x, at)',
	'TABLE exports',
	'stacked exports: the history as of each export is that export');

foreach my $history (qw(e m p s x))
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
