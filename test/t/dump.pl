# Histories keep their settings, state, companions and triggers through each way of dumping and restoring.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use Moving qw(init_node create_database create_original check_moved);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = init_node('main');
my $dumps = PostgreSQL::Test::Utils::tempdir();

$node->start;
create_original($node);

sub restore_ok
{
	my ($database, $dump, $options, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	$node->command_ok([ 'pg_restore', '--exit-on-error', '-d', $database, @{$options}, "$dumps/$dump" ], $name);
	return;
}

$node->command_ok([ 'pg_dump', '-f', "$dumps/plain", 'original' ], 'plain: dumped');
$node->safe_psql('postgres', 'CREATE DATABASE plain');
$node->command_ok([ 'psql', '-X', '-q', '-v', 'ON_ERROR_STOP=1', '-f', "$dumps/plain", 'plain' ], 'plain: restored');
check_moved($node, 'plain', 'plain');

$node->command_ok([ 'pg_dump', '-Fd', '-j', '2', '-f', "$dumps/whole", 'original' ], 'parallel: dumped');
$node->safe_psql('postgres', 'CREATE DATABASE parallel');
restore_ok('parallel', 'whole', [ '-j', '4' ], 'parallel: restored');
check_moved($node, 'parallel', 'parallel');

$node->safe_psql('postgres', 'CREATE DATABASE cleaned');
restore_ok('cleaned', 'whole', [], 'cleaned: restored');
restore_ok('cleaned', 'whole', ['--clean'], 'cleaned: restored over itself');
restore_ok('cleaned', 'whole', [ '--clean', '-j', '2' ], 'cleaned: restored over itself in parallel');
check_moved($node, 'cleaned', 'cleaned');

# Moving one schema takes no superuser.
$node->command_ok([ 'pg_dump', '-U', 'backup', '-Fc', '-n', 'sales', '-f', "$dumps/schema", 'original' ],
	'one schema: dumped by a role with SELECT');

create_database($node, 'by_owner', 'keeper');
restore_ok('by_owner', 'schema', [ '-U', 'keeper' ], 'by its owner: restored');
restore_ok('by_owner', 'schema', [ '-U', 'keeper', '--clean' ], 'by its owner: restored over itself');
check_moved($node, 'by_owner', 'by its owner');

create_database($node, 'by_heir', 'heir');
restore_ok('by_heir', 'schema', [ '-U', 'heir', '--no-owner', '-j', '2' ], 'by another role: restored');
check_moved($node, 'by_heir', 'by another role');

# This uses one connection, because the library stays loaded there while the extension is dropped and created.
my ($rows, $tracked, @problems) = split /\n/, $node->safe_psql(
	'original', q{
	DROP EXTENSION scd2 CASCADE;
	INSERT INTO sales.staging VALUES (2, 'A');
	SELECT (SELECT count(*) FROM sales.h), (SELECT count(*) FROM sales.mirror_current), (SELECT count(*) FROM sales.book);
	CREATE EXTENSION scd2;
	SELECT scd2_track('sales.h', 'sales.src', '{id}', effective_column => 'ts');
	SELECT count(*) FROM scd2_check('sales.h')});

is($rows, '1|1|0', 'DROP EXTENSION leaves the rows, and stops the triggers');
is($tracked, 'sales.h', 'the history can be tracked again');
is_deeply(\@problems, [0], 'scd2_check finds nothing wrong with it');

$node->stop;
done_testing();
