# Histories keep their settings, state, companions and triggers through pg_upgrade.
# UPGRADE_FROM is the bin directory of an older server that has scd2; without it, the version stays the same.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib $FindBin::RealBin;

use File::Basename qw(dirname);
use Moving qw(init_node create_original check_moved);
use PostgreSQL::Test::Utils;
use Test::More;

my $old = init_node('old', $ENV{UPGRADE_FROM} ? (install_path => dirname($ENV{UPGRADE_FROM})) : ());
my $new = init_node('new');
my $label = sprintf '%s to %s', $old->pg_version, $new->pg_version;

$old->start;
create_original($old);
$old->stop;

# pg_upgrade writes its scripts to the current directory.
chdir $PostgreSQL::Test::Utils::tmp_check or die "could not change directory: $!\n";
command_ok(
	[
		'pg_upgrade', '--no-sync',
		'--old-bindir' => $old->config_data('--bindir'),
		'--new-bindir' => $new->config_data('--bindir'),
		'--old-datadir' => $old->data_dir,
		'--new-datadir' => $new->data_dir,
		'--old-port' => $old->port,
		'--new-port' => $new->port,
		'--socketdir' => $new->host
	],
	"$label: pg_upgrade succeeds");

$new->start;
check_moved($new, 'original', $label);

$new->stop;
done_testing();
