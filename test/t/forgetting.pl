# What is erased or redacted is in no dump, and stays out after a reload, a crash, a restore and a switch-over.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $node = PostgreSQL::Test::Cluster->new('publisher');
my $subscriber = PostgreSQL::Test::Cluster->new('subscriber');
my $dump = PostgreSQL::Test::Utils::tempdir() . '/dump.sql';

$node->init(allows_streaming => 'logical');
$subscriber->init;
$subscriber->append_conf('postgresql.conf', 'wal_retrieve_retry_interval = 50ms');
for my $server ($node, $subscriber)
{
	$server->append_conf('postgresql.conf', 'client_min_messages = error');
	$server->start;
}

# Entity 1 is to be redacted, 2 kept, and 77770003 erased.  Whatever must go has "hush" or "7777" in it.
my $rows = q{
	INSERT INTO raw
	SELECT id, format('2025-01-%s', day), seq, replace(mail, '*', mark), replace(pin, '*', digits), age, replace('about *', '*', mark), gone
	FROM (VALUES ('1', 'hush', '7777000'), ('2', 'open', '5555000'), ('77770003', 'hush', '7777000')) e (id, mark, digits),
	     (VALUES (1, '10', 1, 'first *', '*1', '30', false), (1, '12', 1, 'first *', '*1', '30', false),
	             (1, '14', 1, 'outranked *', NULL, NULL, false), (1, '14', 2, NULL, '*2', '31', false),
	             (1, '16', 1, 'deleted *', '*3', '31', true), (1, '18', 1, 'back *', '*4', '32', false),
	             (2, '11', 1, 'late *', '*5', '29', false), (2, '17', 1, 'misfit *', '*-6', '31', false),
	             (2, '20', 1, 'beside a misfit *', '*7', 'old', false), (2, '99', 1, 'timeless *', '*8', '32', false),
	             (2, '21', 1, 'disputed *', '*9', '33', false), (2, '21', 1, 'disputed *', '*9', '34', false)
	     ) r (load, day, seq, mail, pin, age, gone)};

my $merge = q{SELECT scd2_merge(name::regclass, 'raw') FROM unnest('{whole,halves}'::text[]) name};
my $histories = q{unnest('{whole,halves,numbered}'::regclass[]) h};

$node->safe_psql(
	'postgres', qq{
	CREATE EXTENSION scd2;
	CREATE TABLE raw (id text, ts text, seq int, "Mail" text, pin text, age text, note text, gone boolean);
	CREATE TABLE shape (id int, ts date, seq int, mail text, pin bigint, age int, note text, gone boolean);
	CREATE VIEW newest AS SELECT id, "Mail", pin, note FROM raw WHERE ts = '2025-01-18';
	SELECT scd2_track(name, 'shape', '{id}', effective_column => 'ts', order_by => '{seq}', deleted_column => 'gone',
	                  ignore => '{note}', on_late => 'reject', on_invalid => 'reject')
	FROM unnest('{whole,halves}'::text[]) name;
	SELECT scd2_configure('halves', '{"keep_if_null": ["*"]}');
	SELECT scd2_track('numbered', 'shape', '{id}', watermark_column => 'id');
	ALTER TABLE whole ADD shout text GENERATED ALWAYS AS (mail || '!') STORED;
	ALTER TABLE halves ADD shout text GENERATED ALWAYS AS (mail || '!') STORED;
	SELECT scd2_configure(name::regclass, '{"audit": true}') FROM unnest('{whole,halves}'::text[]) name;
	SELECT scd2_correct('halves', '[]');
	SELECT scd2_capture('daily', 'newest', allow_empty => true);
	ALTER TABLE daily ADD _scd2_row_id uuid DEFAULT gen_random_uuid(), ADD PRIMARY KEY (_day, _scd2_row_id), REPLICA IDENTITY DEFAULT});

sub dumped
{
	my ($server, $database, @options) = @_;

	$server->command_ok([ 'pg_dump', @options, '-f', $dump, $database ], 'dumped');
	return slurp_file($dump);
}

sub subscribe_ok
{
	my ($statement) = @_;

	$subscriber->safe_psql('postgres', $statement);
	ok($subscriber->poll_query_until('postgres', q{SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel}), 'subscribed');
	return;
}

$subscriber->safe_psql('postgres', dumped($node, 'postgres', '--schema-only'));
$node->safe_psql('postgres', 'CREATE PUBLICATION everything FOR ALL TABLES');
subscribe_ok('CREATE SUBSCRIPTION everything CONNECTION ' . q{'} . $node->connstr . q{ dbname=postgres' PUBLICATION everything});

# The manual's way to give a subscriber the lists.
$node->safe_psql('postgres', "SELECT scd2_redact(h, '[]', '{mail}'), scd2_suppress(h, '[]') FROM $histories");
$subscriber->safe_psql('postgres', dumped($node, 'postgres', '--schema-only', '-t', '*_scd2_redactions*', '-t', '*_scd2_suppressions*'));
subscribe_ok('ALTER SUBSCRIPTION everything REFRESH PUBLICATION');

$node->safe_psql(
	'postgres', qq{
	$rows WHERE load = 1;
	$merge;
	$rows WHERE load = 2;
	$merge;
	SELECT scd2_merge('numbered', 'newest'), scd2_merge('numbered', 'newest'), scd2_capture('daily', 'newest');
	TRUNCATE raw});

# Some values are left only in the trail, as is all of entity 77770004.
$node->safe_psql(
	'postgres', q{
	INSERT INTO raw (id, ts, seq, "Mail", pin, age, gone)
	SELECT id, ts, 1, mail, '1', '1', false
	FROM (VALUES ('1', '2025-01-25', 'rewound hush'), ('2', '2025-01-25', 'rewound open'), ('77770004', '2025-01-25', 'rewound hush'),
	             ('77770003', '2025-01-25', 'rewound hush')) r (id, ts, mail);
	SELECT scd2_merge(name::regclass, 'raw'), scd2_rewind(name::regclass, '2025-01-24'::date) FROM unnest('{whole,halves}'::text[]) name;
	SELECT scd2_correct('halves', '[{"id": 1, "note": "corrected"}, {"id": 77770003, "note": "corrected"}]');
	TRUNCATE raw});

# The tables whose rows, in a dump of the whole database, match a pattern.  "DDL" stands for the rest of the dump.
sub holders
{
	my ($server, $database, $pattern) = @_;
	my $text = dumped($server, $database);
	my @tables;

	while ($text =~ s/^COPY public[.](\w+) (.*?)^\\[.]$//ms)
	{
		my ($table, $data) = ($1, $2);

		push @tables, $table if $data =~ $pattern;
	}
	return join q{ }, (sort @tables), $text =~ $pattern ? 'DDL' : ();
}

my $secret = qr/hush|\b7777000/;
my $places = q{
	SELECT (SELECT string_agg(DISTINCT _scd2_kind::text, '') FROM halves_scd2_events WHERE mail ~ 'hush' OR note ~ 'hush'),
	       (SELECT string_agg(DISTINCT _scd2_kind::text, '') FROM whole_scd2_rejects WHERE _scd2_row::text ~ 'hush'),
	       (SELECT count(*) FROM whole_scd2_rejects WHERE _scd2_reason ~ '7777')};

is( holders($node, 'postgres', $secret),
	'daily halves halves_scd2_corrections halves_scd2_events halves_scd2_rejects halves_scd2_trail numbered numbered_scd2_runs'
		. ' whole whole_scd2_events whole_scd2_rejects whole_scd2_trail',
	'at first the values are in versions, corrections, events, rejects, trails and watermarks');
is($node->safe_psql('postgres', $places), 'dor|rx|2', 'among them delete rows, outranked rows, late and invalid rejects, and reasons');

$node->safe_psql(
	'postgres', qq{
	SELECT scd2_redact(h, '1', '{mail,pin,note}'), scd2_erase(h, '[{"id": 77770003}, {"id": 77770004}]') FROM $histories;
	SELECT scd2_redact('daily', '[{"id": "1"}, {"id": "77770003"}]', '{id,mail,pin,note}')});
is(holders($node, 'postgres', $secret), q{}, 'a dump has none of the removed values');
is(holders($node, 'postgres', qr/\bopen/) =~ s/ DDL$//r,
	'daily halves halves_scd2_events halves_scd2_rejects halves_scd2_trail numbered whole whole_scd2_events whole_scd2_rejects whole_scd2_trail',
	'and still has the others');

$node->wait_for_catchup('everything');
is(holders($subscriber, 'postgres', $secret), q{}, 'nor has a dump of the subscriber');

# A suppression holds its key, which is all that may be left.
sub reload_ok
{
	my ($server, $database, $name) = @_;
	my $versions = 'SELECT array_agg(w ORDER BY _version_id) FROM (TABLE whole UNION ALL TABLE halves) w WHERE id <> 2';
	my $before = $server->safe_psql($database, $versions);

	$server->safe_psql($database, "$rows; $merge; SELECT scd2_merge('numbered', 'newest'); TRUNCATE raw");
	is($server->safe_psql($database, $versions), $before, "$name: a reload changes no version");
	is(holders($server, $database, qr/hush|\b7777000(?!3\t)/), q{}, "$name: and brings no value back");
	is( holders($server, $database, qr/\b77770003/),
		'halves_scd2_suppressions numbered_scd2_suppressions whole_scd2_suppressions',
		"$name: the erased key is only in the lists");
	return;
}

$node->safe_psql('postgres', qq{SELECT scd2_suppress(h, '77770003') FROM $histories; SELECT scd2_suppress('numbered', '1', '{mail,pin,note}')});
reload_ok($node, 'postgres', 'at once');

$node->wait_for_catchup('everything');
$subscriber->safe_psql('postgres', 'DROP SUBSCRIPTION everything');
reload_ok($subscriber, 'postgres', 'after a switch-over');

$node->stop('immediate');
$node->start;
reload_ok($node, 'postgres', 'after a crash');

$node->safe_psql('postgres', 'CREATE DATABASE restored');
$node->safe_psql('restored', dumped($node, 'postgres'));
reload_ok($node, 'restored', 'after a restore');

$subscriber->stop;
$node->stop;
done_testing();
