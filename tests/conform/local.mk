check_LTLIBRARIES += tests/conform/planted/singa-planted.la
tests_conform_planted_singa_planted_la_SOURCES = \
	tests/conform/planted/device.c \
	tests/conform/planted/flaws.c \
	tests/conform/planted/math.c \
	tests/conform/planted/planted.h \
	tests/conform/planted/queue.c
tests_conform_planted_singa_planted_la_CPPFLAGS = $(CORE_INCLUDES) \
	-DCPU_PLUGIN='"$(abs_top_builddir)/plugins/.libs/singa-cpu.so"'
tests_conform_planted_singa_planted_la_LDFLAGS = $(TEST_PLUGIN_LINK_FLAGS)
tests_conform_planted_singa_planted_la_LIBADD = -lm

check_PROGRAMS += tests/conform/cases
tests_conform_cases_LDADD = cli/libconform.la tests/support/libtap.la
EXTRA_tests_conform_cases_DEPENDENCIES = plugins/singa-cpu.la

EXTRA_PROGRAMS += tests/conform/round
tests_conform_round_LDADD = $(tests_conform_cases_LDADD)

CONFORM_TESTS = \
	tests/conform/command.sh \
	tests/conform/cpu.sh \
	tests/conform/fallback.sh \
	tests/conform/planted.sh
TESTS += tests/conform/cases $(CONFORM_TESTS)
EXTRA_DIST += $(CONFORM_TESTS) tests/conform/common.sh
