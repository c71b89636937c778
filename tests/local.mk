# Every test, a program or a script, speaks TAP.
TEST_EXTENSIONS = .sh
LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh
SH_LOG_DRIVER = $(LOG_DRIVER)
SH_LOG_COMPILER = bash

# How many cases the slow tests take: quick, normal or long.
TEST_DEPTH = normal
# Compiled device kernels go here, and not in the user's own cache.
TEST_CACHE = $(abs_top_builddir)/tests/cache
# Tests run side by side, where threads that spin while they wait only hold up the others.
AM_TESTS_ENVIRONMENT = \
	export OMP_WAIT_POLICY=passive; \
	unset SINGA_FALLBACK SINGA_PLUGIN_PATH; \
	export SINGA_BACKEND=cpu TEST_DEPTH='$(TEST_DEPTH)' XDG_CACHE_HOME='$(TEST_CACHE)'; \
	export TOP_SRCDIR='$(abs_top_srcdir)' TOP_BUILDDIR='$(abs_top_builddir)';

# Without libtool's wrapper scripts, tests start quickly and run under a debugger as they are.
# Every target that is installed has flags of its own, so these can be the default.
TEST_LINK_FLAGS = -no-install
AM_LDFLAGS = $(TEST_LINK_FLAGS)

check_LTLIBRARIES += tests/support/libtap.la
tests_support_libtap_la_SOURCES = tests/support/tap.c tests/support/tap.h \
	tests/support/warnings.c tests/support/warnings.h
tests_support_libtap_la_LIBADD = -lm
EXTRA_DIST += tests/support/tap.sh

check-long:
	$(MAKE) $(AM_MAKEFLAGS) check TEST_DEPTH=long

clean-local:
	rm -rf tests/cache tests/neon

.PHONY: check-long

include tests/core/local.mk
include tests/ops/local.mk
include tests/cpu/local.mk
include tests/product/local.mk
include tests/network/local.mk
include tests/plugins/local.mk
include tests/extensions/local.mk
include tests/conform/local.mk
include tests/vendor/local.mk
include tests/compat/local.mk
include tests/onednn/local.mk
include tests/prim/local.mk
include tests/opencl/local.mk
include tests/cuda/local.mk
include tests/io/local.mk
include tests/comm/local.mk
include tests/records/local.mk
include tests/pool/local.mk
include tests/table/local.mk
include tests/sparse/local.mk
include tests/image/local.mk
include tests/tensor/local.mk
include tests/layers/local.mk
include tests/sequence/local.mk
include tests/model/local.mk
include tests/fibres/local.mk
include tests/resume/local.mk
include tests/parallel/local.mk
include tests/decomp/local.mk
include tests/onnx/local.mk
include tests/limits/local.mk
include tests/memory/local.mk
include tests/threads/local.mk
include tests/cli/local.mk
include tests/fuzz/local.mk
include tests/install/local.mk
include tests/packages/local.mk
include tests/bundle/local.mk
include tests/crosscheck/local.mk
