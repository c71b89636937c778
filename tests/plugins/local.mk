# -rpath makes libtool build a shared object although it is never installed.
TEST_PLUGIN_LINK_FLAGS = $(PLUGIN_LINK_FLAGS) -rpath /nowhere

# In a folder of its own, so that a test can put it, and nothing else, on SINGA_PLUGIN_PATH.
check_LTLIBRARIES += tests/plugins/example/singa-example.la
tests_plugins_example_singa_example_la_SOURCES = \
	examples/plugin/device.c \
	examples/plugin/example.h \
	examples/plugin/functions.c \
	examples/plugin/kernels.c \
	examples/plugin/line.h \
	examples/plugin/math.c
tests_plugins_example_singa_example_la_CPPFLAGS = $(CORE_INCLUDES)
tests_plugins_example_singa_example_la_LDFLAGS = $(TEST_PLUGIN_LINK_FLAGS)
tests_plugins_example_singa_example_la_LIBADD = -lm
EXTRA_DIST += examples/plugin/Makefile

check_LTLIBRARIES += tests/plugins/puppet.la
tests_plugins_puppet_la_SOURCES = tests/plugins/puppet.c tests/plugins/puppet.h
tests_plugins_puppet_la_CPPFLAGS = $(CORE_INCLUDES)
tests_plugins_puppet_la_LDFLAGS = $(TEST_PLUGIN_LINK_FLAGS)

PLUGIN_TESTS = tests/plugins/device tests/plugins/fallback tests/plugins/loader
check_PROGRAMS += $(PLUGIN_TESTS)
TESTS += $(PLUGIN_TESTS)
PLUGIN_TEST_LIBS = tests/plugins/libstage.la tests/support/libtap.la libsinga-core/libsinga-core.la

check_LTLIBRARIES += tests/plugins/libstage.la
tests_plugins_libstage_la_SOURCES = tests/plugins/stage.c tests/plugins/stage.h
tests_plugins_libstage_la_CPPFLAGS = $(CORE_INCLUDES) -DBUILD_FOLDER='"$(abs_top_builddir)"'
EXTRA_tests_plugins_libstage_la_DEPENDENCIES = \
	plugins/singa-cpu.la tests/plugins/example/singa-example.la tests/plugins/puppet.la

tests_plugins_device_LDADD = $(PLUGIN_TEST_LIBS) model/libsinga-model.la
tests_plugins_fallback_LDADD = $(PLUGIN_TEST_LIBS)
tests_plugins_loader_LDADD = $(PLUGIN_TEST_LIBS)
