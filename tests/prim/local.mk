if OPENCL
check_LTLIBRARIES += tests/prim/librig.la
tests_prim_librig_la_SOURCES = tests/prim/numbers.c tests/prim/rig.c tests/prim/rig.h
tests_prim_librig_la_CPPFLAGS = $(PRIM_TEST_INCLUDES)
tests_prim_librig_la_LIBADD = \
	plugins/opencl/prim/libsinga-prim.la tests/support/libtap.la $(OPENCL_LIBS)

PRIM_TEST_INCLUDES = $(CORE_INCLUDES) $(PRIM_INCLUDES)
PRIM_TESTS = \
	tests/prim/custom \
	tests/prim/fold \
	tests/prim/order \
	tests/prim/pick
check_PROGRAMS += $(PRIM_TESTS)
TESTS += $(PRIM_TESTS)

tests_prim_custom_CPPFLAGS = $(PRIM_TEST_INCLUDES)
tests_prim_custom_LDADD = tests/prim/librig.la
tests_prim_custom_LDFLAGS = $(TEST_LINK_FLAGS)
tests_prim_fold_CPPFLAGS = $(PRIM_TEST_INCLUDES)
tests_prim_fold_LDADD = tests/prim/librig.la
tests_prim_fold_LDFLAGS = $(TEST_LINK_FLAGS)
tests_prim_order_CPPFLAGS = $(PRIM_TEST_INCLUDES)
tests_prim_order_LDADD = tests/prim/librig.la
tests_prim_order_LDFLAGS = $(TEST_LINK_FLAGS)
tests_prim_pick_CPPFLAGS = $(PRIM_TEST_INCLUDES)
tests_prim_pick_LDADD = tests/prim/librig.la
tests_prim_pick_LDFLAGS = $(TEST_LINK_FLAGS)
endif
