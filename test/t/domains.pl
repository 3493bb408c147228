# No load stores a value that its column's domain forbids, so a dump of what it stored restores.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use Moving qw(init_node);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = init_node('main');
my $dump = PostgreSQL::Test::Utils::tempdir() . '/plain';

$node->start;
$node->safe_psql('postgres', "CREATE DATABASE $_") for qw(original restored);

# Entity 1 is loaded, with a remembered delete row of only its key.  Each other entity is invalid in its own way.
$node->safe_psql(
	'original', q{
	SET client_min_messages = error;
	CREATE EXTENSION scd2;
	CREATE DOMAIN required AS text NOT NULL;
	CREATE DOMAIN positive AS int CHECK (VALUE IS NOT NULL AND VALUE > 0);
	CREATE TABLE h (id int, v required, n positive, list required[], day date, gone boolean);
	CREATE TABLE src (id int, v text, n int, list text, day date, gone boolean);
	CREATE VIEW narrow AS SELECT id + 10 AS id, v, day, gone FROM src WHERE id = 1 AND NOT gone;
	INSERT INTO src VALUES (1, 'A', 1, '{a}', '2025-01-01', false), (1, NULL, NULL, NULL, '2025-01-02', true),
		(2, NULL, 1, '{a}', '2025-01-01', false), (3, 'A', NULL, '{a}', '2025-01-01', false),
		(4, 'A', 0, '{a}', '2025-01-01', false), (5, 'A', 1, '{NULL}', '2025-01-01', false),
		(6, NULL, NULL, NULL, '2025-01-01', true);
	SELECT scd2_track('h', 'src', '{id}', effective_column => 'day', deleted_column => 'gone', on_invalid => 'reject');
	SELECT scd2_merge('h', 'src');
	SELECT scd2_merge('h', 'narrow');});

my $state = q{SELECT (SELECT string_agg(concat(id, v, _deleted), ' ' ORDER BY _available_from) FROM h),
	(SELECT string_agg(key ->> 'id', ' ' ORDER BY key) FROM scd2_rejects('h'))};

is($node->safe_psql('original', $state), '1Af 1At|2 3 4 5 6 11', 'the invalid rows are set aside');
$node->command_ok([ 'pg_dump', '-f', $dump, 'original' ], 'dumped');
$node->command_ok([ 'psql', '-X', '-q', '-v', 'ON_ERROR_STOP=1', '-f', $dump, 'restored' ], 'restored');
is($node->safe_psql('restored', $state), '1Af 1At|2 3 4 5 6 11', 'the versions and the rejects are whole');

$node->stop;
done_testing();
