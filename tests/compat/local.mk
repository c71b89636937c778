COMPAT_TESTS = \
	tests/compat/abi.sh \
	tests/compat/command.sh \
	tests/compat/programs.sh \
	tests/compat/stored.sh
check_PROGRAMS += tests/compat/models
tests_compat_models_LDADD = tests/model/libfixture.la
TESTS += $(COMPAT_TESTS) tests/compat/models
EXTRA_DIST += $(COMPAT_TESTS) tests/compat/1.0 tests/compat/abi tests/compat/common.sh \
	tests/compat/write_files.sh

AM_TESTS_ENVIRONMENT += export BUILD_OPENCL_FLAGS='$(OPENCL_CFLAGS) $(OPENCL_LIBS)';

ABI_PARTS = singa
if OPENCL
ABI_PARTS += prim
endif

abi-record: $(lib_LTLIBRARIES)
	TOP_SRCDIR='$(abs_top_srcdir)' TOP_BUILDDIR='$(abs_top_builddir)' \
		$(srcdir)/tests/compat/abi/record.sh $(ABI_PARTS)

.PHONY: abi-record
