# The tables of moving.sql, for tests that move them to another database or server and then go on using them.
package Moving;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use File::Basename qw(dirname);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT_OK = qw(init_node create_database create_original check_moved);

# What the schema's owner does after the move, in this order: a check's name, its SQL, and what that prints.
my @steps = (
	[
		'kinds, watermarks and staging tables are kept',
		'SELECT history, kind, watermark, staging_tables FROM tools.scd2_tables ORDER BY history::text',
		join("\n", 'adopted|adopted||{}', 'book|ledger||{}', 'h|history|2|{}', 'mirror|history||{staging}',
			'patched|history||{}', 'purged|history||{}')
	],
	[ 'a view over a reader works', 'TABLE march', '1|A' ],

	# Both late events need the remembered A of the 15th.
	[ 'the rejected event is replayed', q{SELECT restated FROM tools.scd2_replay('h')}, '1' ],
	[
		'another late event is merged',
		q{UPDATE src SET v = 'C', ts = '2025-01-14Z', seq = 4;
		  SELECT restated FROM tools.scd2_merge('h', 'src', on_late => 'restate')},
		'1'
	],
	[
		'the remembered event comes back, and no version id is reused',
		q{SELECT string_agg(v || extract(day FROM _available_from), ' ' ORDER BY _available_from), count(DISTINCT _version_id) FROM h},
		'A5 B12 C14 A15|4'
	],
	[ 'a correction still holds', q{UPDATE staging SET v = 'A'; SELECT string_agg(v, ' ') FROM mirror}, 'X' ],
	[
		'a late value flows as far as the outranked row that carries its column',
		q{TRUNCATE patches;
		  INSERT INTO patches VALUES (1, '5', NULL, '2025-01-10Z', 1);
		  SELECT restated FROM tools.scd2_merge('patched', 'patches');
		  SELECT string_agg(a || b, ' ' ORDER BY _available_from) FROM patched},
		"1\n11 51 52 34"
	],
	[
		'the staging table still feeds its history',
		q{DELETE FROM staging;
		  SELECT string_agg(_deleted::text, ' ' ORDER BY _available_from) FROM mirror},
		'false true'
	],
	[
		'the trails tell what was known before the move, and since',
		q{SELECT string_agg(v, ' ' ORDER BY _available_from)
		  FROM (SELECT DISTINCT written_at FROM tools.scd2_revisions(NULL::h)) r, tools.scd2_as_known(NULL::h, written_at)
		  GROUP BY written_at ORDER BY written_at;
		  SELECT string_agg(action || ' ' || (version).v, ', ') FROM tools.scd2_revisions(NULL::mirror, key => '1')},
		"A\nA B A\nA B C A\nadded A, rewritten X, closed X, added X"
	],
	[
		'the closed month takes an adjustment',
		q{UPDATE src SET ts = '2024-12-05Z';
		  SELECT written FROM tools.scd2_adjust('book', 'src')},
		'1'
	],
	[
		'both cut-offs of a purged history hold',
		q{INSERT INTO log VALUES (1, 'C', '2025-01-06');
		  SELECT unchanged, rejected FROM tools.scd2_merge('purged', 'log')},
		'4|1'
	],
	[
		'combined and published views are still known as such',
		q{SELECT string_agg((version).v || (version).a, ' ') FROM tools.scd2_spans(NULL::dim, NULL);
		  SELECT tools.scd2_configure('adopted', '{"until_step": "1 day"}') ? 'until_step', tools.scd2_publish('dim', 'both_kinds')},
		"A1 A5 B5 C5 A5 A3\nt|dim"
	],
	[ 'the adopted table can be read', q{SELECT id FROM tools.scd2_asof(NULL::adopted, '2025-01-02')}, '1' ],
	[
		'companions and triggers are dropped with their tables',
		q{DROP TABLE h, mirror, book, snapshot, patched, patches, purged, log CASCADE;
		  INSERT INTO staging VALUES (1, 'A');
		  SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_class WHERE relnamespace = 'sales'::regnamespace},
		'src staging staging_pkey'
	]);

# Returns a server that is not started yet.  The options are those of PostgreSQL::Test::Cluster->new.
sub init_node
{
	my ($name, %options) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name, %options);

	# Checksums are set, because pg_upgrade needs two servers to agree on them and the default changed in 18.
	$node->init(extra => [ '--encoding=UTF8', '--no-locale', '--data-checksums' ]);
	$node->append_conf('postgresql.conf', "client_min_messages = error\ntimezone = UTC");
	return $node;
}

# Creates a database that has only the extension, in the schema "tools".  Its owner is optional.
sub create_database
{
	my ($node, $database, $owner) = @_;

	$node->safe_psql('postgres', "CREATE DATABASE $database" . ($owner ? " OWNER $owner" : q{}));
	$node->safe_psql($database, 'CREATE SCHEMA tools; GRANT USAGE ON SCHEMA tools TO PUBLIC; CREATE EXTENSION scd2 SCHEMA tools');
	return;
}

# Creates the database "original" with the tables, and three ordinary roles:
# "keeper" owns the tables, "backup" may read them, and "heir" has no rights.
sub create_original
{
	my ($node) = @_;

	$node->safe_psql('postgres', 'CREATE ROLE keeper LOGIN; CREATE ROLE backup LOGIN; CREATE ROLE heir LOGIN');
	create_database($node, 'original');
	$node->safe_psql('original', 'CREATE SCHEMA sales AUTHORIZATION keeper;' . slurp_file(dirname(__FILE__) . '/moving.sql'));
	return;
}

# Checks that the tables in this database work as the originals would.  The last step drops them.
# The steps share one connection, so that each meets what the earlier ones left in its caches.
sub check_moved
{
	my ($node, $database, $label) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	my $script = <<'SQL' . join "\\echo ---\n", map { "$_->[1];\n" } @steps;
SELECT nspowner::regrole AS owner FROM pg_namespace WHERE nspname = 'sales' \gset
SET ROLE :owner;
SET search_path = sales;
SQL
	my ($status, $output, $error) = $node->psql($database, $script);
	my @results = split /\n?---\n?/, $output;

	is($status, 0, "$label: no statement fails") or diag $error;
	is($results[$_], $steps[$_][2], "$label: $steps[$_][0]") foreach 0 .. $#steps;
	return;
}

1;
