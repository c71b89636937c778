check_PROGRAMS += tests/conform/cases
tests_conform_cases_LDADD = cli/libconform.la tests/support/libtap.la
tests_conform_cases_LDFLAGS = $(TEST_LINK_FLAGS)
EXTRA_tests_conform_cases_DEPENDENCIES = plugins/singa-cpu.la

CONFORM_TESTS = \
	tests/conform/cpu.sh \
	tests/conform/fallback.sh
TESTS += tests/conform/cases $(CONFORM_TESTS)
EXTRA_DIST += $(CONFORM_TESTS) tests/conform/common.sh
