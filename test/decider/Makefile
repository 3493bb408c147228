# A module that runs the decider without a table.  It links objects that the main build has made.
MODULE_big = scd2_decider
SRC = ../../src
OBJS = harness.o $(filter-out %/overlay.o %/corrections.o %/pieces.o,$(wildcard $(SRC)/load/decide/*.o)) $(SRC)/rows/row.o $(SRC)/rows/row_list.o $(SRC)/common/equality.o $(SRC)/common/column_set.o
PG_CPPFLAGS = -I$(SRC)

override with_llvm = no
PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)
