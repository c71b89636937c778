# Every test, a program or a script, speaks TAP.
TEST_EXTENSIONS = .sh
LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh
SH_LOG_DRIVER = $(LOG_DRIVER)
SH_LOG_COMPILER = bash
AM_TESTS_ENVIRONMENT = \
	unset SINGA_BACKEND SINGA_FALLBACK SINGA_PLUGIN_PATH; \
	export TOP_SRCDIR='$(abs_top_srcdir)' TOP_BUILDDIR='$(abs_top_builddir)';

# Without libtool's wrapper scripts, tests start quickly and run under a debugger as they are.
TEST_LINK_FLAGS = -no-install

check_LTLIBRARIES += tests/support/libtap.la
tests_support_libtap_la_SOURCES = tests/support/tap.c tests/support/tap.h
tests_support_libtap_la_LIBADD = -lm
EXTRA_DIST += tests/support/tap.sh

include tests/core/local.mk
include tests/ops/local.mk
include tests/cpu/local.mk
include tests/product/local.mk
include tests/network/local.mk
include tests/plugins/local.mk
include tests/io/local.mk
include tests/tensor/local.mk
include tests/layers/local.mk
include tests/sequence/local.mk
include tests/model/local.mk
include tests/cli/local.mk
include tests/install/local.mk
include tests/crosscheck/local.mk
