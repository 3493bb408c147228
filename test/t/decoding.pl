# The changes from a logical decoding slot give the states of the table that they came from.
# Unchanged out-of-line values arrive as a placeholder, and transactions commit in another order than they wrote.
use strict;
use warnings FATAL => 'all';

use List::Util qw(shuffle);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');

$node->init(allows_streaming => 'logical');
$node->append_conf('postgresql.conf', "client_min_messages = error\nmax_prepared_transactions = 3\ntimezone = UTC");
$node->start;
$node->safe_psql(
	'postgres', <<'SQL');
CREATE EXTENSION scd2;
CREATE TABLE accounts (id int PRIMARY KEY, plan text, notes text);
ALTER TABLE accounts ALTER notes SET STORAGE EXTERNAL;
CREATE TABLE moments (at timestamptz, state text);
CREATE FUNCTION long_text(seed int) RETURNS text LANGUAGE sql RETURN repeat(md5(seed::text), 100);

CREATE TABLE changes (arrival bigserial, lsn pg_lsn, committed_at timestamptz, op text, id int, plan text, notes text);
CREATE TABLE some_changes (LIKE changes);

-- A null is printed bare, and other text in quotes.  So is the placeholder, which stays.
CREATE FUNCTION field(line text, name text) RETURNS text LANGUAGE sql
RETURN btrim(nullif(substring(line FROM ' ' || name || '\[\w+\]:(\S+)'), 'null'), '''');

CREATE PROCEDURE consume() LANGUAGE sql AS $$
    WITH lines AS (SELECT * FROM pg_logical_slot_get_changes('feed', NULL, NULL, 'include-timestamp', 'on') WITH ORDINALITY)
    INSERT INTO changes (lsn, committed_at, op, id, plan, notes)
    SELECT l.lsn, substring(c.data FROM '\(at (.*)\)')::timestamptz, split_part(l.data, ': ', 2),
           field(l.data, 'id')::int, field(l.data, 'plan'), field(l.data, 'notes')
    FROM lines l JOIN lines c ON c.xid = l.xid AND c.data LIKE 'COMMIT%'
    WHERE l.data LIKE 'table public.accounts:%' ORDER BY l.ordinality
$$;

SELECT scd2_configure(scd2_track(name, 'changes', '{id}', effective_column => 'committed_at', order_by => '{lsn}',
                                 deleted_column => 'op', deleted_values => '{DELETE}', ignore => '{arrival}',
                                 watermark_column => CASE name WHEN 'merged' THEN 'arrival' END,
                                 on_late => CASE name WHEN 'shuffled' THEN 'restate' END),
                      '{"keep_if_value": "unchanged-toast-datum"}')
FROM unnest('{merged,triggered,shuffled}'::text[]) name;
SELECT scd2_attach('triggered', 'changes');
SELECT pg_create_logical_replication_slot('feed', 'test_decoding');
SQL

# Transaction number $n writes only the ids that leave that remainder, so that none waits for another.
sub random_write
{
	my ($n) = @_;
	my ($id, $seed) = (3 * int(rand 3) + $n, int rand 3);
	my @writes = (
		("INSERT INTO accounts VALUES ($id, 'plan$seed', long_text($seed)) ON CONFLICT DO NOTHING") x 2,
		("UPDATE accounts SET plan = 'plan$seed' WHERE id = $id") x 4,
		"UPDATE accounts SET plan = NULL WHERE id = $id",
		"UPDATE accounts SET notes = long_text(nullif($seed, 0)) WHERE id = $id",
		"DELETE FROM accounts WHERE id = $id");

	return $writes[ rand @writes ];
}

my $state = q{string_agg(ROW(id, plan, md5(notes))::text, ' ' ORDER BY id)};
my $script = q{};

srand 1;
foreach my $round (1 .. 40)
{
	foreach my $n (0 .. 2)
	{
		$script .= join ";\n", 'BEGIN', (map { random_write($n) } 1 .. 3), "PREPARE TRANSACTION '$n';\n";
	}
	$script .= "COMMIT PREPARED '$_'; INSERT INTO moments SELECT clock_timestamp(), $state FROM accounts;\n"
	  . "CALL consume(); SELECT scd2_merge('merged', 'changes');\n"
	  foreach shuffle 0 .. 2;
}
$script .= "TRUNCATE some_changes; INSERT INTO some_changes SELECT * FROM changes WHERE arrival * 5 % 11 = $_;"
  . " SELECT scd2_merge('shuffled', 'some_changes');\n"
  foreach shuffle 0 .. 10;
$node->safe_psql('postgres', $script);

cmp_ok($node->safe_psql('postgres', q{SELECT count(*) FROM changes WHERE notes = 'unchanged-toast-datum'}),
	'>', 20, 'unchanged values arrived as placeholders');
cmp_ok(
	$node->safe_psql('postgres', 'SELECT count(*) FROM (SELECT lsn < lag(lsn) OVER (ORDER BY arrival) FROM changes) c (fell) WHERE fell'),
	'>', 20, 'transactions committed out of order');

foreach my $history (qw(merged triggered shuffled))
{
	is( $node->safe_psql(
			'postgres', "SELECT count(*) FILTER (WHERE state IS DISTINCT FROM (SELECT $state FROM scd2_asof(NULL::$history, at))), count(*)
			             FROM moments"),
		'0|120',
		"$history: the state after each commit is the table's");
}

done_testing();
