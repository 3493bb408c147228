-- Ends each regression test.
RESET ALL;
SET client_min_messages = warning;
DROP SCHEMA test CASCADE;
