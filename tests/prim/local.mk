check_PROGRAMS += tests/prim/cache
TESTS += tests/prim/cache
tests_prim_cache_LDADD = plugins/kernels/libdisk_cache.la tests/support/libtap.la

PRIM_SHELL_TESTS = tests/prim/library.sh tests/prim/oclgrind.sh
EXTRA_DIST += $(PRIM_SHELL_TESTS)

if OPENCL
PRIM_TEST_INCLUDES = $(CORE_INCLUDES) $(PRIM_INCLUDES)
check_LTLIBRARIES += tests/prim/librig.la
tests_prim_librig_la_SOURCES = \
	tests/prim/affine.h \
	tests/prim/groups.cl \
	tests/prim/numbers.c \
	tests/prim/rig.c \
	tests/prim/rig.h
tests_prim_librig_la_CPPFLAGS = $(PRIM_TEST_INCLUDES)
tests_prim_librig_la_LIBADD = \
	plugins/opencl/prim/libsinga-prim.la tests/support/libtap.la $(OPENCL_LIBS)

PRIM_TESTS = \
	tests/prim/fold \
	tests/prim/order \
	tests/prim/custom \
	tests/prim/pick \
	tests/prim/groups \
	tests/prim/environment \
	tests/prim/misuse
check_PROGRAMS += $(PRIM_TESTS) tests/prim/race examples/prim/softmax
TESTS += $(PRIM_TESTS) $(PRIM_SHELL_TESTS)

examples_prim_softmax_CPPFLAGS = $(PRIM_INCLUDES)
examples_prim_softmax_LDADD = plugins/opencl/prim/libsinga-prim.la $(OPENCL_LIBS) -lm

tests_prim_custom_CPPFLAGS = $(PRIM_TEST_INCLUDES)
tests_prim_custom_LDADD = tests/prim/librig.la
tests_prim_environment_CPPFLAGS = $(PRIM_TEST_INCLUDES)
tests_prim_environment_LDADD = tests/prim/librig.la
tests_prim_fold_CPPFLAGS = $(PRIM_TEST_INCLUDES)
tests_prim_fold_LDADD = tests/prim/librig.la
tests_prim_groups_CPPFLAGS = $(PRIM_TEST_INCLUDES)
tests_prim_groups_LDADD = tests/prim/librig.la
tests_prim_misuse_CPPFLAGS = $(PRIM_TEST_INCLUDES)
tests_prim_misuse_LDADD = tests/prim/librig.la
tests_prim_order_CPPFLAGS = $(PRIM_TEST_INCLUDES)
tests_prim_order_LDADD = tests/prim/librig.la
tests_prim_pick_CPPFLAGS = $(PRIM_TEST_INCLUDES)
tests_prim_pick_LDADD = tests/prim/librig.la
tests_prim_race_CPPFLAGS = $(PRIM_TEST_INCLUDES)
tests_prim_race_LDADD = tests/prim/librig.la
endif
