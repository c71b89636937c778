ONEDNN_TESTS = tests/onednn/first.sh tests/onednn/second.sh
TESTS += $(ONEDNN_TESTS)
EXTRA_DIST += $(ONEDNN_TESTS) tests/onednn/suite.sh

# The scripts run these programs, once for each version of oneDNN.
if HAVE_ONEDNN
check_PROGRAMS += tests/onednn/results tests/onednn/running
ONEDNN_HARNESS = tests/onednn/harness.c tests/onednn/harness.h
ONEDNN_TEST_LIBS = tests/ops/libsupport.la libsinga-core/libsinga-core.la

tests_onednn_results_SOURCES = tests/onednn/results.c $(ONEDNN_HARNESS)
tests_onednn_results_CFLAGS = $(AM_CFLAGS) $(OPENMP_CFLAGS)
tests_onednn_results_LDADD = $(ONEDNN_TEST_LIBS)

tests_onednn_running_SOURCES = tests/onednn/running.c $(ONEDNN_HARNESS)
tests_onednn_running_CFLAGS = $(AM_CFLAGS) $(OPENMP_CFLAGS)
tests_onednn_running_LDADD = $(ONEDNN_TEST_LIBS)
tests_onednn_running_LDFLAGS = $(TEST_LINK_FLAGS) -export-dynamic
endif

# In a folder of its own, which second.sh puts on SINGA_PLUGIN_PATH.
if HAVE_SECOND_ONEDNN
check_LTLIBRARIES += tests/onednn/second/singa-onednn.la
tests_onednn_second_singa_onednn_la_SOURCES = $(ONEDNN_PLUGIN_SOURCES)
tests_onednn_second_singa_onednn_la_CPPFLAGS = $(CORE_INCLUDES) $(SECOND_ONEDNN_CFLAGS)
tests_onednn_second_singa_onednn_la_CFLAGS = $(AM_CFLAGS) $(OPENMP_CFLAGS)
tests_onednn_second_singa_onednn_la_LDFLAGS = $(TEST_PLUGIN_LINK_FLAGS) $(SECOND_ONEDNN_LIBS)
endif
