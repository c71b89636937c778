# Without the plugin or a device, the scripts skip.
OPENCL_TESTS = \
	tests/opencl/products.sh \
	tests/opencl/others.sh \
	tests/opencl/elementwise.sh \
	tests/opencl/oclgrind.sh \
	tests/opencl/gpu_style.sh \
	tests/opencl/workloads.sh \
	tests/opencl/cases.sh \
	tests/opencl/errors.sh
TESTS += $(OPENCL_TESTS)
EXTRA_DIST += $(OPENCL_TESTS) tests/opencl/common.sh

check_PROGRAMS += tests/opencl/device
tests_opencl_device_LDADD = tests/ops/libsupport.la

check_PROGRAMS += tests/opencl/product
TESTS += tests/opencl/methods.sh
EXTRA_DIST += tests/opencl/methods.sh
tests_opencl_product_LDADD = libsinga-core/libsinga-core.la tests/support/libtap.la

check_PROGRAMS += tests/opencl/recipes
TESTS += tests/opencl/recipes
tests_opencl_recipes_SOURCES = tests/opencl/recipes.c
tests_opencl_recipes_CPPFLAGS = $(KERNELS_CPPFLAGS)
tests_opencl_recipes_LDADD = \
	plugins/kernels/libkernels.la plugins/kernels/libwork_group.la tests/support/libtap.la

check_PROGRAMS += tests/opencl/long_attention
TESTS += tests/opencl/long_attention.sh
EXTRA_DIST += tests/opencl/long_attention.sh
tests_opencl_long_attention_LDADD = tests/ops/libsupport.la

# For every test, since any may meet PoCL.
AM_TESTS_ENVIRONMENT += \
	export LSAN_OPTIONS="suppressions='$(abs_top_srcdir)/tests/opencl/leaks.supp':print_suppressions=0";
EXTRA_DIST += tests/opencl/leaks.supp

TESTS += tests/opencl/lines.sh
EXTRA_DIST += tests/opencl/lines.sh
check_PROGRAMS += tests/opencl/lines
tests_opencl_lines_LDADD = tests/ops/libsupport.la
