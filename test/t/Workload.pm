# A server with workload.sql loaded, and the jobs that tests interrupt.
package Workload;

use strict;
use warnings FATAL => 'all';

use Exporter qw(import);
use File::Basename qw(dirname);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Time::HiRes qw(time);

our @EXPORT_OK = qw(start_node jobs renew state_of);

sub start_node
{
	my (%options) = @_;
	my $node = PostgreSQL::Test::Cluster->new('primary');

	$node->init(%options);
	$node->append_conf(
		'postgresql.conf', q{
		client_min_messages = error
		log_statement = none
		autovacuum = off
		max_prepared_transactions = 2
		min_parallel_table_scan_size = 0
		shared_buffers = 16MB
		timezone = UTC});
	$node->start;
	$node->safe_psql('postgres', 'CREATE DATABASE base');
	$node->safe_psql('base', slurp_file(dirname(__FILE__) . '/workload.sql'));
	return $node;
}

# Makes the database "work" as it was before any job.
sub renew
{
	my ($node) = @_;

	$node->safe_psql('postgres', 'DROP DATABASE IF EXISTS work WITH (FORCE); CREATE DATABASE work TEMPLATE base STRATEGY file_copy');
	return;
}

sub state_of
{
	my ($node, $job) = @_;

	return $node->safe_psql('work', "SELECT state('$job->{target}')");
}

# Runs each of these jobs, or all, undisturbed: for its states before and after, and its length in seconds.
sub jobs
{
	my ($node, @names) = @_;
	my @jobs;

	foreach my $row (split /\n/, $node->safe_psql('base', 'TABLE jobs'))
	{
		my %job;

		@job{qw(name target statement spills)} = split /[|]/, $row;
		next if @names && !grep { $_ eq $job{name} } @names;

		renew($node);
		$job{before} = state_of($node, \%job);
		my $start = time;
		$node->safe_psql('work', $job{statement});
		$job{seconds} = time - $start;
		$job{after} = state_of($node, \%job);
		$job{after} ne $job{before} or die "job $job{name} changes nothing\n";
		$node->safe_psql('work', "SELECT problems('$job{target}')") == 0 or die "job $job{name} does damage\n";
		push @jobs, \%job;
	}
	return @jobs;
}

1;
