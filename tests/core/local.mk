CORE_TESTS = tests/core/autograd tests/core/extending tests/core/hooks tests/core/plan \
	tests/core/random_plans tests/core/scope
check_PROGRAMS += $(CORE_TESTS)
TESTS += $(CORE_TESTS)
EXTRA_DIST += tests/core/support.h

CORE_TEST_LIBS = tests/support/libtap.la model/libsinga-model.la libsinga-core/libsinga-core.la
tests_core_autograd_LDADD = $(CORE_TEST_LIBS)
tests_core_extending_LDADD = $(CORE_TEST_LIBS)
tests_core_hooks_LDADD = $(CORE_TEST_LIBS)
tests_core_plan_LDADD = $(CORE_TEST_LIBS)
tests_core_random_plans_LDADD = $(CORE_TEST_LIBS)
tests_core_scope_LDADD = $(CORE_TEST_LIBS)
