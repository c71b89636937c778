# Training on several ranks. training.sh launches the program.
check_PROGRAMS += tests/parallel/library
tests_parallel_library_SOURCES = \
	tests/parallel/job.c \
	tests/parallel/job.h \
	tests/parallel/modes.c \
	tests/parallel/overlap.c \
	tests/parallel/plain.c \
	tests/parallel/resuming.c
tests_parallel_library_LDADD = tests/support/libtap.la model/libsinga-model.la io/libsinga-io.la \
	libsinga-core/libsinga-core.la -lm

PARALLEL_TESTS = tests/parallel/failures.sh tests/parallel/kinds.sh tests/parallel/training.sh
TESTS += $(PARALLEL_TESTS)
EXTRA_DIST += $(PARALLEL_TESTS) tests/parallel/common.sh

# Outside `make check`: the first needs root, and the second a minute.
EXTRA_DIST += tests/parallel/accuracy.sh tests/parallel/network.sh
PARALLEL_HELPERS = tests/cli/json_field$(EXEEXT) tests/cli/make_data$(EXEEXT)

.PHONY: check-network check-compression
check-network: all $(PARALLEL_HELPERS)
	$(MAKE) $(AM_MAKEFLAGS) check-TESTS TESTS=tests/parallel/network.sh \
		check_PROGRAMS= check_LTLIBRARIES=
check-compression: all $(PARALLEL_HELPERS)
	$(MAKE) $(AM_MAKEFLAGS) check-TESTS TESTS=tests/parallel/accuracy.sh \
		check_PROGRAMS= check_LTLIBRARIES=
	@grep '^# ' tests/parallel/accuracy.log
