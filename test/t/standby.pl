# Every reader gives the same on a standby, writers refuse there, and after promotion they go on.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use PostgreSQL::Test::Cluster;
use Test::More;
use Workload qw(start_node renew);

my $primary = start_node(allows_streaming => 1);
my $standby = PostgreSQL::Test::Cluster->new('standby');

renew($primary);
$primary->backup('start');
$standby->init_from_backup($primary, 'start', has_streaming => 1);
$standby->start;

$primary->safe_psql('work', q{SELECT statement FROM jobs WHERE name IN ('merge', 'audited merge', 'first load', 'trigger', 'adjust') \gexec});
$primary->wait_for_catchup($standby);

foreach my $reader (
	'plain_current',
	'fresh WHERE id = 7',
	'scd2_tables',
	'scd2_runs',
	'scd2_closed_months',
	q{scd2_asof(NULL::plain, '2025-01-10')},
	q{scd2_asof(NULL::plain, (SELECT date '2025-01-11'))},
	q{scd2_month_end_snapshot(NULL::plain, '2025-01')},
	q{scd2_snapshots(NULL::plain, 'day', '2025-01-10', '2025-01-11')},
	'scd2_changed_fields(NULL::plain)',
	'scd2_change_counts(NULL::plain)',
	q{scd2_spans(NULL::plain, '{amount}')},
	q{scd2_diff(NULL::plain, '2025-01-10', '2025-01-12')},
	q{scd2_revisions(NULL::audited)},
	q{scd2_as_known(NULL::audited, (SELECT min(written_at) FROM scd2_revisions(NULL::audited)))},
	q{scd2_asof_known(NULL::audited, '2025-01-10', now(), key => '1')},
	q{scd2_timeline('plain', '20')},
	q{scd2_rejects('plain')},
	q{(SELECT count(*) FROM scd2_check('plain')) problems})
{
	my $query = "SELECT sum(hashtext(r::text)) FROM (SELECT * FROM $reader) r HAVING count(*) > 0";

	is($standby->safe_psql('work', $query), $primary->safe_psql('work', $query) || 'no rows', $reader);
}

foreach my $writer (
	q{scd2_merge('plain', 'day1')},
	q{scd2_merge('plain', 'day1', dry_run => true)},
	q{scd2_track('plain', 'day1', '{id}')},
	q{scd2_rewind('plain', '2025-01-11')},
	q{scd2_detach('mirror', 'staging')},
	q{scd2_capture('daily', 'day1')})
{
	my (undef, undef, $error) = $standby->psql('work', "\\set VERBOSITY sqlstate\nSELECT $writer");
	like($error, qr/ERROR:\s+25006/, "refused: $writer");
}

# Entity 2 has a remembered repeat on the 11th.
$standby->promote;
is( $standby->safe_psql(
		'work', q{
		CREATE TEMP TABLE late AS SELECT id, 'late' AS v, amount, timestamptz '2025-01-10 12:00Z' AS ts, 50000::bigint AS seq FROM day0 WHERE id = 2;
		SELECT restated FROM scd2_merge('plain', 'late', on_late => 'restate');
		SELECT string_agg(left(v, 4), ' ' ORDER BY _available_from) FROM plain WHERE id = 2}),
	"1\nc81e late c81e",
	'a late event meets the remembered one after promotion');

done_testing();
