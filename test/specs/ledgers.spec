# Calls on one guarded table queue, and the second sees what the first wrote.

setup
{
  CREATE TABLE sales AS SELECT date '2025-03-10' AS day, 100 AS amount;
  DO $$ BEGIN
    PERFORM scd2_close_month('book', 'sales', '2025-03', ARRAY['amount'], 'day');
    PERFORM scd2_capture('daily', 'sales', '2025-03-01');
  END $$;
  UPDATE sales SET amount = 80;
  INSERT INTO sales VALUES ('2025-04-10', 5);
}

teardown
{
  SET client_min_messages = warning;
  DROP TABLE IF EXISTS sales, book, daily, fresh CASCADE;
}

session first
setup { SET datestyle = 'ISO'; BEGIN; }
step close1 { SELECT written FROM scd2_close_month('book', 'sales', '2025-04'); }
step adjust1 { SELECT month, written FROM scd2_adjust('book', 'sales', found_on => '2025-04-20'); }
step capture1 { SELECT written, replaced FROM scd2_capture('daily', 'sales', '2025-03-02'); }
step create1 { SELECT inserted FROM scd2_accumulate('fresh', 'sales', ARRAY['day']); }
step commit1 { COMMIT; }

session second
setup { SET datestyle = 'ISO'; }
step repeatable2 { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step serializable2 { BEGIN ISOLATION LEVEL SERIALIZABLE; }
step close2 { SELECT written FROM scd2_close_month('book', 'sales', '2025-04'); }
step adjust2 { SELECT month, written FROM scd2_adjust('book', 'sales', found_on => '2025-04-20'); }
step capture2 { SELECT written, replaced FROM scd2_capture('daily', 'sales', '2025-03-02'); }
step create2 { SELECT inserted, unchanged FROM scd2_accumulate('fresh', 'sales', ARRAY['day']); }
step commit2 { COMMIT; }
step book { SELECT _booked_month, sum(amount) FROM book GROUP BY 1 ORDER BY 1; }
step days { SELECT _day, count(*) FROM daily GROUP BY 1 ORDER BY 1; }

# A correction cannot slip into a month that is being closed.  A reader does not wait.
permutation close1 book adjust2 commit1 book
permutation repeatable2 close1 adjust2 commit1 commit2 book
permutation adjust1 close2 commit1 book

# Nothing is booked twice.
permutation close1 close2 commit1 book
permutation adjust1 adjust2 commit1 book
permutation serializable2 adjust1 adjust2 commit1 commit2 book

# Two captures of one day leave it once.
permutation capture1 capture2 commit1 days
permutation repeatable2 capture1 capture2 commit1 commit2 days
permutation serializable2 capture1 capture2 commit1 commit2 days

# Of two first calls, the second finds the table.
permutation create1 create2 commit1
permutation repeatable2 create1 create2 commit1 commit2
