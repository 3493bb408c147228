EXTENSION = scd2
DATA = scd2--1.0.sql scd2--1.0--1.1.sql scd2--1.1--1.1.1.sql
PGFILEDESC = "scd2 - slowly changing dimension history"

MODULE_big = scd2
SOURCES = $(sort $(wildcard src/*.c src/*/*.c src/*/*/*.c))
OBJS = $(SOURCES:.c=.o)
PG_CPPFLAGS = -I$(srcdir)/src

REGRESS = $(filter-out $(SKIPPED_TEST) $(if $(SKIP_MODELS),property% %_property),$(sort $(basename $(notdir $(wildcard sql/*.sql)))))
REGRESS_OPTS = --load-extension=scd2 --encoding=UTF8 --no-locale
ISOLATION = $(sort $(basename $(notdir $(wildcard test/specs/*.spec))))
ISOLATION_OPTS = --load-extension=scd2 --inputdir=test

EXTRA_CLEAN = .icu .deb .built-for-*

PG_CONFIG ?= pg_config

# These goals must run before PGXS exists: most install what they lack.
SANDBOX_GOALS = demo psql test soak sanitize coverage bench dist

ifneq ($(filter-out $(SANDBOX_GOALS),$(or $(MAKECMDGOALS),all)),)
# Nothing here is worth inlining by JIT, and bitcode would need the server's clang.
override with_llvm = no

PGXS := $(shell $(PG_CONFIG) --pgxs)
ifeq ($(wildcard $(PGXS)),)
$(error PGXS not found: install the server's development files or set PG_CONFIG; "make demo" does the former)
endif
include $(PGXS)

# scd2 writes to tables and indexes directly, so a newer server may need new code even if it compiles.
NEWEST_TESTED = 18
ifeq ($(shell test $(MAJORVERSION) -gt $(NEWEST_TESTED) && echo newer),newer)
UNTESTED = scd2 has been tested on PostgreSQL 15 to $(NEWEST_TESTED), and this is $(MAJORVERSION)
ifeq ($(ALLOW_UNTESTED),yes)
$(warning $(UNTESTED))
else ifneq ($(filter-out clean uninstall,$(or $(MAKECMDGOALS),all)),)
$(error $(UNTESTED); pass ALLOW_UNTESTED=yes to build it anyway)
endif
endif

# Objects are made anew for another version of the server, which would refuse to load them.
# The stamp is phony while it is missing, since under PGXS's .SECONDARY make would do without it.
STAMP = .built-for-$(VERSION)
$(OBJS): $(wildcard src/*/*.h src/*/*/*.h) $(STAMP)
.PHONY: $(filter-out $(wildcard $(STAMP)),$(STAMP))
$(STAMP):
	@rm -f .built-for-* && touch $@

include $(srcdir)/src/icu.mk $(srcdir)/src/xxhash.mk $(srcdir)/src/deb.mk
endif

.PHONY: $(SANDBOX_GOALS)
demo psql:
	@PG_CONFIG='$(PG_CONFIG)' test/sandbox test/$@.sh
bench:
	@PG_CONFIG="$$(PG_CONFIG='$(PG_CONFIG)' test/prerequisites periods)" test/sandbox test/bench.sh
FOR_TESTS = PG_CONFIG="$$(PG_CONFIG='$(PG_CONFIG)' test/prerequisites python3=python3 jinja tap)"
test:
	@$(FOR_TESTS) test/sandbox test/suites.sh
soak:
	@$(FOR_TESTS) test/sandbox test/soak.sh
sanitize:
	@$(FOR_TESTS) test/sanitize.sh
coverage:
	@$(FOR_TESTS) CC=gcc COPT='-O0 --coverage' test/sandbox test/coverage.sh

# The archive for PGXN, of what is committed.
DIST_DIR = .
DIST_VERSION = $(shell sed -n 's/^  "version": "\(.*\)",/\1/p' META.json)
DIST_NAME = scd2-$(DIST_VERSION)
dist:
	git archive --format=zip --prefix=$(DIST_NAME)/ -o '$(DIST_DIR)/$(DIST_NAME).zip' HEAD
