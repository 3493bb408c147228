# Databases and dumps of scd2 1.0 work with this release, before and after ALTER EXTENSION UPDATE.
#
# SCD2_SCRIPTS is the directory of the extension's scripts.  The last part swaps libraries under a
# running server, and is skipped unless test/scripts/tap.sh has also set
#   SCD2_OLD_BUILD     a build of release 1.0, with its sources
#   SCD2_COPY_BINDIR   the bin directory of a private copy of the server
#   SCD2_COPY_LIBDIR   the directory from which that copy loads scd2
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use Digest::SHA qw(sha256_hex);
use File::Basename qw(basename dirname);
use File::Copy qw(copy);
use Moving qw(init_node);
use PostgreSQL::Test::Utils;
use Test::More;

my $files = "$FindBin::RealBin/update";
my $scratch = PostgreSQL::Test::Utils::tempdir();

# What users go on to do in the database of setup.sql, in this order: a check's name, its SQL, and what that prints.
my @steps = (
	[
		'kinds, clocks, watermarks and staging tables are kept',
		'SELECT history, kind, clock, watermark, staging_tables FROM scd2_tables ORDER BY history::text',
		join("\n",
			'accounts|history|sync||{}', 'adopted|adopted|||{}', 'book|ledger|||{}', 'daily|capture|||{}',
			'kept|accumulate|||{}', 'mirror|history|sync||{staging}', 'orders|history|event|10|{}')
	],
	[
		'the default settings are those of 1.0',
		q{SELECT settings FROM scd2_tables WHERE history IN ('mirror', 'book', 'kept') ORDER BY history::text},
		join("\n",
			'{"measures": ["amount"], "time_zone": "UTC", "month_column": "day"}',
			'{"key": ["id", "day"], "day_column": "day"}',
			'{"key": ["id"], "track": ["*"], "dedupe": "all", "on_late": "error", "time_zone": "UTC", '
			  . '"max_future": "1 day", "on_invalid": "error", "on_schema_change": "add"}')
	],
	[
		'views and functions over the readers work',
		q{SELECT (SELECT count(*) FROM january), (SELECT count(*) FROM quarters), (SELECT count(*) FROM loads WHERE history = 'orders'::regclass),
		         status_on(1, '2025-02-09'), status_on(1, '2025-02-10')},
		'2|2|2|new|active'
	],
	[
		'grants and revocations are kept',
		q{SELECT has_table_privilege('analyst', 'january', 'SELECT'), has_table_privilege('analyst', 'orders', 'SELECT'),
		         has_function_privilege('analyst', 'scd2_erase(regclass, jsonb)', 'EXECUTE'),
		         has_function_privilege('author', 'scd2_erase(regclass, jsonb)', 'EXECUTE')},
		't|f|f|t'
	],
	[
		'a complete load overwrites a column and revives an entity',
		q{UPDATE export SET phone = '112';
		  INSERT INTO export VALUES (2, 'active', '222');
		  SELECT load_export('2025-03-10');
		  SELECT string_agg(concat(id, status, phone, _deleted), ' ' ORDER BY id, _available_from) FROM accounts},
		"1\n1new111f 1active112f 2new222f 2new222t 2active222f"
	],
	[
		'both rejects are listed',
		q{SELECT source_row ->> 'v' FROM scd2_rejects('orders') ORDER BY 1}, "B\nX"
	],
	[
		'the late one is replayed, and the remembered event comes back',
		q{SELECT restated FROM scd2_replay('orders');
		  SELECT string_agg(v || extract(day FROM _available_from), ' ' ORDER BY _available_from) FROM orders WHERE id = 1},
		"1\nA5 B12 A15"
	],
	[
		'a repeat fills in a column that its event did not know, and is late where that had a null',
		q{CREATE TABLE repeats (LIKE feed);
		  INSERT INTO repeats VALUES (1, 'A', '2025-01-05Z', '7', NULL, 'filled'), (2, 'A', '2025-01-17Z', '10', NULL, 'late');
		  BEGIN;
		  SELECT scd2_track('orders', 'feed', '{id}', watermark_column => '');
		  SELECT unchanged, rejected FROM scd2_merge('orders', 'repeats');
		  SELECT string_agg(concat(id, v, note), ' ' ORDER BY id, _available_from) FROM orders;
		  ROLLBACK},
		"orders\n1|1\n1Afilled 1B 1A 2A"
	],
	[
		'the text watermark compares as a number, and the added column is tracked',
		q{DELETE FROM feed WHERE id IS NULL;
		  INSERT INTO feed VALUES (2, 'A', '2025-01-19Z', '11', false, 'noted'), (1, NULL, '2025-01-20Z', '12', true, NULL);
		  SELECT source_rows, changed, deleted FROM scd2_merge('orders', 'feed');
		  SELECT id, note FROM orders_current},
		"3|1|1\n2|noted"
	],
	[
		'settings can be changed',
		q{SELECT scd2_track('orders', 'feed', '{id}', on_late => 'restate')}, 'orders'
	],
	[
		'the staging table still feeds its history',
		q{DELETE FROM staging;
		  SELECT string_agg(_deleted::text, ' ' ORDER BY _available_from) FROM mirror},
		'false true'
	],
	[ 'the adopted table is read in its zone', q{SELECT v FROM scd2_asof(NULL::adopted, '2025-01-08 15:00Z')}, 'B' ],
	[
		'the guarded tables take their next calls',
		q{INSERT INTO deposits VALUES (2, '2025-01-21', 4);
		  SELECT * FROM scd2_accumulate('kept', 'deposits', '{id,day}');
		  SELECT * FROM scd2_capture('daily', 'deposits', '2025-01-31');
		  SELECT * FROM scd2_adjust('book', 'deposits', found_on => '2025-02-03');
		  SELECT month, frozen_rows, adjustments FROM scd2_closed_months},
		"1|0|1\n2025-01-31|2|1\n2025-01-01|2025-02-01|1|f\n2025-01-01|1|1"
	],
	[
		'the internal functions that generated SQL calls work',
		q{SELECT _scd2_moment(text '2025-03', true, NULL, 'Asia/Tokyo', NULL), _scd2_check_zone('UTC'), _scd2_rank_text('9', '10', 'UTC') < 0;
		  SELECT count(*) FROM _scd2_asof(NULL::accounts, date '2025-01-31', false, false, NULL, false);
		  SELECT count(*) FROM _scd2_snapshots(NULL::accounts, 'month', '2025-01-01', '2025-02-01', false, false, NULL);
		  SELECT *, _scd2_check_cuts('month', NULL, NULL, NULL, 'UTC', NULL, 1)
		  FROM _scd2_cuts('month', '2025-01-01', '2025-03-01', NULL, 'UTC', NULL, 1, false, '2025-02-10Z', '2025-03-10Z');
		  SELECT _scd2_cast(text '7', NULL::int, -1, 'r', 'f', 'UTC', NULL), _scd2_same(1.0, 1.00), _scd2_content(json '[1]') IS NOT NULL,
		         _scd2_any(5), _scd2_finite(1.5, 'l', 'm'), _scd2_finite(float8 '2.5', 'l', 'm'), _scd2_net(3, 0)},
		"2025-03-31 14:59:59.999999+00|t|t\n2\n3\n2025-02-01|2025-02-28|t\n7|t|t|5|1.5|2.5|3"
	],
	[
		'no history is damaged, and no version id is reused',
		q{SELECT count(*) FROM scd2_tables, scd2_check(history) WHERE kind = 'history';
		  SELECT count(*) - count(DISTINCT _version_id) FROM orders},
		"0\n0"
	]);

# Returns what some SQL prints when the tables' owner runs it.
sub as_author
{
	my ($node, $database, $sql) = @_;
	return $node->safe_psql($database, "SET ROLE author; SET search_path = sales, tools; $sql");
}

# Runs the steps.  They change the database, so each database can be checked once.
sub check_steps
{
	my ($node, $database, $label) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	my $script = "SET ROLE author; SET search_path = sales, tools;\n" . join "\\echo ---\n", map { "$_->[1];\n" } @steps;
	my ($status, $output, $error) = $node->psql($database, $script);
	my @results = split /\n?---\n?/, $output;

	is($status, 0, "$label: no statement fails") or diag $error;
	is($results[$_], $steps[$_][2], "$label: $steps[$_][0]") foreach 0 .. $#steps;
	return;
}

# Starts a server with the roles, and with the database "original" made by setup.sql.
sub start_with_original
{
	my ($node) = @_;

	$node->start;
	$node->safe_psql('postgres', 'CREATE ROLE author; CREATE ROLE analyst; CREATE DATABASE original');
	$node->safe_psql('original', slurp_file("$files/setup.sql"));
	return;
}

# Creates a database as a copy of another, or empty, and runs some SQL in it.
sub create_database
{
	my ($node, $database, $template, $sql) = @_;

	$node->safe_psql('postgres', "CREATE DATABASE $database TEMPLATE $template");
	$node->safe_psql($database, $sql) if defined $sql;
	return;
}

# Returns the extension's objects, one to a line, with their definitions, comments and rights.
sub catalog
{
	my ($node, $database) = @_;
	return split /\n/, $node->safe_psql($database, slurp_file("$files/catalog.sql"));
}

sub extension_version
{
	my ($node, $database) = @_;
	return $node->safe_psql($database, q{SELECT extversion FROM pg_extension WHERE extname = 'scd2'});
}

my $update = 'ALTER EXTENSION scd2 UPDATE';
my $node = init_node('main');
start_with_original($node);

# scd2_changed_fields has become an SQL wrapper, and scd2_valid_at has a support function.  All else that is
# declared of them must be the same.
sub without_new_bodies
{
	my (@objects) = @_;

	s/ SUPPORT _scd2_valid_at_support// for @objects;
	return map { /^function scd2_changed_fields[(]/ ? s/LANGUAGE \w+ (.*?) (?:SUPPORT|AS) .*/$1/r : $_ } @objects;
}

# The released scripts and its objects.
is( sha256_hex(slurp_file("$ENV{SCD2_SCRIPTS}/scd2--1.0.sql")),
	'df8155b378120724ea907dbd54ba7f057353968ee4fec883bd3be6904b7d4e32',
	'the script of 1.0 has not changed');
is( sha256_hex(slurp_file("$ENV{SCD2_SCRIPTS}/scd2--1.0--1.1.sql")),
	'9a0bbcfb94da5b1a046baa4e06e079f74248e6f53914c9d16824a05c86b66a27',
	'the script of 1.1 has not changed');

create_database($node, 'fresh', 'template0', 'CREATE EXTENSION scd2');
create_database($node, 'bare', 'template0', q{CREATE EXTENSION scd2 VERSION '1.0'});
my @fresh = catalog($node, 'fresh');
my @declared = without_new_bodies(@fresh);
my %is_fresh = map { $_ => 1 } @declared;
my @released = without_new_bodies(catalog($node, 'bare'));
my %is_released = map { $_ => 1 } @released;
my %released_names = map { /^function (\S+?)\(/ ? ($1 => 1) : () } @released;

cmp_ok(scalar @released, '>', 50, 'the catalog query finds the objects of 1.0');
is_deeply([ grep { !$is_fresh{$_} } @released ], [], 'no function, default or view of 1.0 has changed');
is_deeply([ grep { !$is_released{$_} && /^function (\S+?)\(/ && $released_names{$1} } @declared ],
	[], 'no function of 1.0 has a new overload');

$node->safe_psql('bare', $update);
is(extension_version($node, 'bare'), '1.1.1', 'the update reaches 1.1.1');
is_deeply([ catalog($node, 'bare') ], \@fresh, 'an updated extension equals a fresh one');

# A database that is still at 1.0, and one that is updated under its users' objects.
create_database($node, 'updated', 'original', $update);
check_steps($node, 'original', 'not updated');
check_steps($node, 'updated', 'updated');

# The stored dump, whose superuser was "postgres".
$node->safe_psql('postgres', q{SELECT 'CREATE ROLE postgres' WHERE to_regrole('postgres') IS NULL \gexec});
create_database($node, 'restored', 'template0', slurp_file("$files/dump-1.0.sql"));
is(extension_version($node, 'restored'), '1.1.1', 'a dump of 1.0 restores into 1.1');
check_steps($node, 'restored', 'restored');
is( as_author(
		$node, 'restored',
		q{SELECT scd2_configure('accounts', '{"max_future": "2 days"}') ->> 'max_future', scd2_instant(NULL::accounts, '2025-05', 'year')}),
	'2 days|2026-04-01 02:59:59.999999+00',
	'restored: the new functions work on its histories');

# Moments in views and tables survive a dump and a restore that are made in different styles.
$node->safe_psql(
	'fresh', q{
	CREATE VIEW moments AS
	SELECT '2025-03'::scd2_moment AS month, '{2025-03-04, 2025-03-04 14:00, 2025-03-04 14:00-03, timestamp 2025-03-04T14:00:00}'::scd2_moment[];
	CREATE TABLE stored (m scd2_moment);
	INSERT INTO stored VALUES (timestamp '2025-03-04 14:00'), (timestamptz '2025-03-04 14:00Z'), (date '0004-03-05 BC')});
{
	local $ENV{PGOPTIONS} = '-c timezone=Asia/Tokyo';
	$node->command_ok([ 'pg_dump', '-f', "$scratch/moments", 'fresh' ], 'moments are dumped');
}
create_database($node, 'moved', 'template0',
	q{SET timezone = 'America/Lima'; SET datestyle = 'SQL, DMY';} . "\n" . slurp_file("$scratch/moments"));
is( $node->safe_psql('moved', 'TABLE moments; TABLE stored'),
	$node->safe_psql('fresh', 'TABLE moments; TABLE stored'),
	'moments are restored with their kinds');

# A driver that sends a string in binary, for a parameter that has no type, sends the bytes of a text.
is( $node->safe_psql(
		'moved', qq{
		COPY (VALUES (text '2025-03'), ('2025-03-04 14:00-03')) TO '$scratch/binary' (FORMAT binary);
		TRUNCATE stored;
		COPY stored FROM '$scratch/binary' (FORMAT binary);
		TABLE stored}),
	"2025-03\n2025-03-04T17:00:00+00:00",
	'the binary form of a moment is that of text');
$node->stop;

# Runs the tour of every function of 1.0 in a copy of the database "toured", and returns each statement's outcome.
# Its captures and ledgers have a json column, so this release gives them row ids, which are left out.
sub tour
{
	my ($server, $database, $first) = @_;

	create_database($server, $database, 'toured', $first);
	my $outcomes = $server->safe_psql($database, 'SELECT outcome(statement) FROM steps ORDER BY n');
	return [ split /\n/, $outcomes =~ s/, "_scd2_row_id": "[-0-9a-f]+"//gr ];
}

SKIP:
{
	skip 'there is no build of release 1.0', 1 if !$ENV{SCD2_OLD_BUILD};

	my ($installed) = glob "$ENV{SCD2_COPY_LIBDIR}/scd2.*";
	my %library = ('1.0' => "$ENV{SCD2_OLD_BUILD}/" . basename($installed), '1.1' => "$scratch/library");
	my $copy = init_node('copy', install_path => dirname($ENV{SCD2_COPY_BINDIR}));

	# As a package manager does it.  Each later connection loads the new file.
	my $install = sub {
		my ($release) = @_;
		unlink $installed or die "could not remove $installed: $!\n";
		copy($library{$release}, $installed) or die "could not install $library{$release}: $!\n";
	};

	copy($installed, $library{'1.1'}) or die "could not copy $installed: $!\n";
	$copy->append_conf('postgresql.conf', "dynamic_library_path = '$ENV{SCD2_COPY_LIBDIR}'");

	$install->('1.0');
	start_with_original($copy);
	create_database($copy, 'toured', 'template0',
		q{CREATE EXTENSION scd2 VERSION '1.0'; CREATE SCHEMA tour;} . slurp_file("$ENV{SCD2_OLD_BUILD}/test/tour.sql"));
	my $old_tour = tour($copy, 'old_tour');
	is_deeply([ grep { /^ERROR/ } @{$old_tour} ], [], 'library 1.0: its own tour runs');

	create_database($copy, $_, 'original') foreach qw(control waiting updated);
	my @before = catalog($copy, 'control');
	like(($copy->psql('control', $update))[2], qr/could not find function "scd2_moment_in"/, 'library 1.0: the update fails');
	like(($copy->psql('postgres', 'CREATE EXTENSION scd2'))[2], qr/could not find function/, 'library 1.0: installing 1.1 fails');
	is(extension_version($copy, 'control'), '1.0', 'library 1.0: the extension stays at 1.0');
	is_deeply([ catalog($copy, 'control') ], \@before, 'library 1.0: the failed update leaves nothing');
	check_steps($copy, 'control', 'library 1.0');

	$install->('1.1');
	is_deeply(tour($copy, 'new_tour'), $old_tour, 'library 1.1: the tour of 1.0 gives the same results');
	is_deeply(tour($copy, 'updated_tour', $update), $old_tour, 'library 1.1: and again after the update');
	check_steps($copy, 'waiting', 'made by 1.0, not updated');
	$copy->safe_psql('updated', $update);
	check_steps($copy, 'updated', 'made by 1.0, updated');

	# Settings that use nothing new, written by both of the functions that write them.
	my $settings = 'SELECT history, settings FROM scd2_tables ORDER BY history::text';
	as_author(
		$copy, 'updated', q{
		SELECT scd2_configure('accounts', '{"max_future": "2 days", "fiscal_year_start": 7, "ignore": ["x*"]}');
		SELECT scd2_configure('adopted', '{"fiscal_year_start": 7}'), scd2_configure('daily', '{"time_zone": null}');
		SELECT scd2_track('later', 'feed', '{id}', effective_column => 'ts', on_invalid => 'reject')});
	my $written = as_author($copy, 'updated', $settings);
	create_database($copy, 'made_by_new', 'template0', slurp_file("$files/setup.sql"));

	$install->('1.0');
	is(as_author($copy, 'updated', $settings), $written, 'library 1.0 reads the settings that 1.1 wrote');
	is(as_author($copy, 'updated', q{SELECT inserted FROM scd2_merge('later', 'feed')}), '2', 'library 1.0 loads under them');
	check_steps($copy, 'made_by_new', 'made by 1.1, on library 1.0');
	$copy->stop;
}

done_testing();
