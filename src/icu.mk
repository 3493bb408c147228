# Links ICU: the server's own if it has one, else the one that pkg-config knows.
# Without its headers, or with WITH_ICU=no, scd2 is built without.

ifeq ($(with_icu),yes)
SCD2_ICU_FLAGS = $(ICU_CFLAGS)
SCD2_ICU_LIBS = $(ICU_LIBS)
WITH_ICU ?= $(shell $(CC) $(CPPFLAGS) $(ICU_CFLAGS) -include unicode/ucal.h -E -x c /dev/null >/dev/null 2>&1 && echo yes)
else
# The server's prefix may hold another version, and its paths come first.  So the
# headers are reached through a link, and the libraries by their full names.
icu_variable = $(shell pkg-config --variable=$(1) icu-i18n 2>/dev/null)
SCD2_ICU_FLAGS = -I.icu
SCD2_ICU_LIBS = $(foreach name,i18n uc,$(firstword $(wildcard $(addprefix $(call icu_variable,libdir)/libicu$(name),.so .dylib))))
WITH_ICU ?= $(if $(strip $(SCD2_ICU_LIBS)),yes)

ifeq ($(WITH_ICU),yes)
src/time/icu.o: | .icu/unicode
.icu/unicode:
	mkdir -p .icu && ln -sf '$(call icu_variable,includedir)/unicode' .icu/
endif
endif

ifeq ($(WITH_ICU),yes)
src/time/icu.o: override CFLAGS := $(SCD2_ICU_FLAGS) -DSCD2_WITH_ICU $(CFLAGS)
SHLIB_LINK += $(SCD2_ICU_LIBS)
SKIPPED_TEST = no_icu
else
SKIPPED_TEST = icu source_locale
endif

.PHONY: skipped-test
skipped-test:
	@echo $(SKIPPED_TEST)
