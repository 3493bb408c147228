#!/usr/bin/env perl
# Checks the rules of src/README's "Folders" section against the sources and their object files.
#
#   .ci/structure.pl DIRECTORY     where DIRECTORY/src has been compiled
use strict;
use warnings FATAL => 'all';

use File::Basename qw(dirname);
use File::Find qw(find);

my $MAX_FIELDS = 30;

# All that the decider may call: rows, memory and interrupts, and what compilers add.
my $PURE = qr{^(?: scd2_(?:rows?_\w+|spool_(?!register)\w+|same_state|forbidden_null|compare_rank|add_member|is_member)
	| palloc0? | MemoryContext\w+ | AllocSetContextCreateInternal | CurrentMemoryContext
	| InterruptPending | ProcessInterrupts | mem(?:cpy|set|move) | _\w+ )$}x;

my @faults;

sub read_file
{
	my ($path) = @_;

	open my $handle, '<', $path or die "$path: $!\n";
	local $/ = undef;
	my $text = <$handle>;
	close $handle;
	return $text;
}

# The symbols that a source's object file defines, or with "-u" those that it uses.
sub symbols
{
	my ($source, $option) = @_;

	open my $handle, '-|', 'nm', '-gP', $option, $source =~ s/c$/o/r or die "nm: $!\n";
	my @lines = <$handle>;
	close $handle or die "$source has not been compiled\n";
	return map { (split)[0] } @lines;
}

chdir "$ARGV[0]/src" or die "$ARGV[0]/src: $!\n";
my @files;
find({ wanted => sub { push @files, s{^\./}{}r if /\.[ch]$/ }, no_chdir => 1 }, '.');
@files = sort @files;

# The README's list is the order of the layers.  scd2.c stands below them all.
my @folders = grep { -d } read_file('README') =~ m{^    ([a-z/]+)/ }mg;
my %layer = ('.' => scalar @folders, map { $folders[$_] => $_ } 0 .. $#folders);

sub check_use
{
	my ($user, $used, $how) = @_;

	push @faults, "$user $how $used, which is in a later folder" if $layer{ dirname $used } > $layer{ dirname $user };
	return;
}

sub check_text
{
	my ($file) = @_;
	my $text = read_file($file);
	my $folder = dirname $file;

	check_use($file, $_, 'includes') for grep { -f } $text =~ /^#include "(.+)"/mg;
	push @faults, "$file knows of Citus" if $text =~ /citus|(?<!"scd2_)shard/i && $folder ne 'cluster' && $file !~ m{^common/(citus\.c|common\.h)$};
	push @faults, "$file has a comment that clang-format has broken" if $text =~ /^ \*[a-z]/mi;
	push @faults, "$file runs a statement without the pass" if $text =~ /\bSPI_exec/ && $folder ne 'common';
	push @faults, "$file does not use scd2_read_catalogs"
		if grep { /(?:FROM|JOIN) (?:pg_catalog\.)?pg_(?!event_trigger_)/ } $text =~ /\bscd2_(?:execute|read|execute_as)\([^"%;]*((?:\s*(?:psprintf\()?"(?:[^"\\]|\\.)*")+)/g;
	push @faults, "$file does not use SCD2_FUNCTION" if $text =~ /^PG_FUNCTION_INFO_V1/m;
	push @faults, "$file has no comment on $_" for $text =~ /\n\n(?:(?!static)\w[^\n(]*\n|SCD2_FUNCTION\()(scd2_\w+)/g;
	while ($text =~ /struct (\w+)\n\{\n(.*?)^\}/msg)
	{
		my ($name, $body) = ($1, $2);
		my $fields = ($body =~ s{/\*.*?\*/}{}sgr) =~ tr/;//;

		push @faults, "struct $name in $file has $fields fields" if $fields > $MAX_FIELDS && $name ne 'Settings';
	}
	return;
}

foreach my $folder (grep { !exists $layer{$_} } map { dirname $_ } @files)
{
	die "src/README does not list $folder/\n";
}
push @faults, "$_/ has no header" for grep { !(() = glob "$_/*.h") } @folders;
check_text($_) for @files;

my @sources = grep { /\.c$/ } @files;
my (%home, %uses);
foreach my $source (@sources)
{
	$home{$_} = $source for symbols($source, '--defined-only');
}
foreach my $source (@sources)
{
	foreach my $symbol (symbols($source, '-u'))
	{
		my $home = $home{$symbol} // '';

		push @faults, "$source is not pure: it uses $symbol" if $source =~ m{^load/decide/} && $home !~ m{^load/decide/} && $symbol !~ $PURE;
		next if $home eq '';
		check_use($source, $home, "uses $symbol of");
		$uses{$source}{$home} = 1;
	}
}

# A depth-first search; a file that is already on the path closes a cycle.
my %is_done;

sub find_cycles
{
	my ($source, @path) = @_;

	if (my ($start) = grep { $path[$_] eq $source } 0 .. $#path)
	{
		push @faults, 'cycle: ' . join ' -> ', @path[ $start .. $#path ], $source;
	}
	elsif (!$is_done{$source})
	{
		find_cycles($_, @path, $source) for sort keys %{ $uses{$source} };
		$is_done{$source} = 1;
	}
	return;
}
find_cycles($_) for @sources;

print "$_\n" for @faults;
exit(@faults ? 1 : 0);
