# Compiles xxHash into the library, which makes loads faster.  Only its header is needed.
# Without that, or with WITH_XXHASH=no, scd2 uses the server's own hash.

WITH_XXHASH ?= $(shell $(CC) $(CPPFLAGS) -include xxhash.h -dM -E -x c /dev/null 2>/dev/null | grep -q XXH3_SECRET_SIZE_MIN && echo yes)

ifeq ($(WITH_XXHASH),yes)
src/rows/fingerprint.o: override CFLAGS += -DSCD2_WITH_XXHASH
endif
