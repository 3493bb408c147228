\set ECHO none
\i test/setup.sql
\set ECHO all
-- Citus is not loaded here, so its parameter can be set to any release.
CALL restart();
SET citus.version = '13.0.4';
SELECT scd2_distribute('h');
SET citus.version = '9.5.2';
SELECT scd2_distribute('h');
SET citus.version = '13.1.0';
SELECT scd2_distribute('h');
SET citus.version = '14.0.0';
SELECT scd2_distribute('h');
