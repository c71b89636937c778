check_LTLIBRARIES += tests/extensions/singa-extended.la
tests_extensions_singa_extended_la_SOURCES = tests/extensions/extended.c tests/extensions/extended.h
tests_extensions_singa_extended_la_LDFLAGS = $(TEST_PLUGIN_LINK_FLAGS)

check_PROGRAMS += tests/extensions/extensions
TESTS += tests/extensions/extensions
tests_extensions_extensions_CPPFLAGS = $(CORE_INCLUDES) \
	-DPLUGIN_FOLDER='"$(abs_top_builddir)/tests/extensions/.libs"'
tests_extensions_extensions_LDADD = tests/support/libtap.la libsinga-core/libsinga-core.la
EXTRA_tests_extensions_extensions_DEPENDENCIES = \
	plugins/singa-cpu.la tests/extensions/singa-extended.la
