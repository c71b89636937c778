# -rpath makes libtool build a shared object although it is never installed.
TEST_PLUGIN_LINK_FLAGS = $(PLUGIN_LINK_FLAGS) -rpath /nowhere

# In a folder of its own, so that a test can put it, and nothing else, on SINGA_PLUGIN_PATH.
check_LTLIBRARIES += tests/plugins/example/singa-example.la
tests_plugins_example_singa_example_la_SOURCES = \
	examples/plugin/device.c \
	examples/plugin/elements.c \
	examples/plugin/example.h \
	examples/plugin/kernels.c \
	examples/plugin/pointwise.c \
	examples/plugin/prepare.c
tests_plugins_example_singa_example_la_CPPFLAGS = $(CORE_INCLUDES)
tests_plugins_example_singa_example_la_LDFLAGS = $(TEST_PLUGIN_LINK_FLAGS)
tests_plugins_example_singa_example_la_LIBADD = -lm
EXTRA_DIST += examples/plugin/Makefile
