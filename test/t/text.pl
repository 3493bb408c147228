# Text whose equality or bytes are unusual: citext, nondeterministic collations, and other encodings.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('main');

$node->init(extra => [ '--encoding=UTF8', '--no-locale' ]);
$node->append_conf('postgresql.conf', 'client_min_messages = error');
$node->start;
$node->safe_psql('postgres', 'CREATE EXTENSION scd2; CREATE SCHEMA hidden');

# With the type, and so its operators, off the search path.
sub ignores_case
{
	my ($name, $setup, $type) = @_;

  SKIP:
	{
		skip "this server lacks $name", 1 if $node->psql('postgres', $setup) != 0;
		is( $node->safe_psql(
				'postgres', qq{
				CREATE TEMP TABLE src (id $type PRIMARY KEY, v $type);
				INSERT INTO src VALUES ('Ab', 'Xy'), ('c', 'z');
				SELECT inserted FROM scd2_merge(scd2_track('pg_temp.h', 'src', '{id}'), 'src', true, '2025-01-01');
				SELECT inserted FROM scd2_accumulate('pg_temp.kept', 'src', '{id}');
				UPDATE src SET id = upper(id), v = CASE v::text WHEN 'z' THEN 'next' ELSE upper(v) END;
				SELECT unchanged, changed, deleted FROM scd2_merge('h', 'src', true, '2025-01-02');
				SELECT inserted, updated, unchanged FROM scd2_accumulate('pg_temp.kept', 'src', '{id}');
				SELECT count(*) FROM scd2_asof(NULL::h, '2020-01-01', extend_first => true);
				SELECT old_value, new_value FROM scd2_changed_fields(NULL::h);
				SELECT unchanged FROM scd2_attach('h', 'src', deletes => true);
				UPDATE src SET id = lower(id);
				SELECT count(*), (SELECT count(*) FROM scd2_check('h')) FROM h;
				SELECT scd2_erase('h', '"c"')}),
			join("\n", qw(2 2 1|1|0 0|1|1 2 z|next 2 3|0 2)),
			"$name as key and value");
	}
	return;
}

ignores_case('citext', 'CREATE EXTENSION citext SCHEMA hidden', 'hidden.citext');
ignores_case(
	'ICU collations',
	q{CREATE COLLATION hidden.folded (provider = icu, locale = 'und-u-ks-level2', deterministic = false)},
	'text COLLATE hidden.folded');

# This file and the client are UTF-8.  The word is in every name and value, and a long one is cut for a message.
my %words = (LATIN1 => 'ação', WIN1251 => 'счёт', EUC_JP => '口座', SQL_ASCII => 'ação');
local $ENV{PGCLIENTENCODING} = 'UTF8';
foreach my $encoding (sort keys %words)
{
	my $word = $words{$encoding};

	$node->safe_psql('postgres', qq{CREATE DATABASE "$encoding" ENCODING '$encoding' TEMPLATE template0});
	my (undef, $output, $error) = $node->psql(
		$encoding, qq{
		CREATE EXTENSION scd2;
		CREATE TABLE src ("k$word" text, "$word" text, doc json, ts text, "x$word" int);
		INSERT INTO src VALUES ('$word', 'A$word', '"\\u20ac\\u0e01"', '2025-01-05'), ('$word', 'B$word', '"\\u20ac\\u0e01" ', '2025-01-15'),
		                       ('bad', 'A', '["\\u0e01"]', 'x' || repeat('$word', 100));
		SELECT inserted, changed, rejected
		FROM scd2_merge(scd2_track('"$word"', 'src', '{k$word}', effective_column => 'ts', ignore => '{x*}', on_invalid => 'reject'), 'src');
		SELECT field, old_value, new_value FROM scd2_changed_fields(NULL::"$word", '{$word}');
		SELECT reason LIKE '%x$word%', source_row ->> '$word' FROM scd2_rejects('"$word"');
		SELECT settings -> 'key' ->> 0 FROM scd2_tables;
		SELECT count(*) > 0 FROM scd2_timeline('"$word"', '"$word"') line WHERE line LIKE '%B$word%';
		SELECT scd2_erase('"$word"', '{"k$word": "$word"}')});

	is($output . $error, join("\n", '1|1|1', "$word|A$word|B$word", 't|A', "k$word", 't', 2), $encoding);
}

is( $node->safe_psql('LATIN1', q{SELECT _scd2_same('"\u00e9"'::json, '"é"'), _scd2_same('"\u20ac"'::json, ' "\u20ac"')}),
	't|f', 'json goes by its text only if the encoding lacks a character');

done_testing();
