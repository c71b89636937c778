# The pool, with its crash tests.
check_PROGRAMS += tests/pool/pool
TESTS += tests/pool/pool
if HAVE_POOL
tests_pool_pool_SOURCES = \
	tests/pool/common.c \
	tests/pool/common.h \
	tests/pool/damage.c \
	tests/pool/folders.c \
	tests/pool/kills.c \
	tests/pool/medium.c \
	tests/pool/medium.h \
	tests/pool/objects.c \
	tests/pool/placement.c \
	tests/pool/power.c \
	tests/pool/processes.c
else
tests_pool_pool_SOURCES = tests/pool/absent.c
endif
tests_pool_pool_CPPFLAGS = $(IO_INCLUDES) $(PMEM2_CFLAGS) \
	-DPLUGIN_FOLDER='"$(abs_top_builddir)/tests/plugins/example/.libs"'
tests_pool_pool_LDADD = $(IO_TEST_LINKS)
# The simulated medium stands in for functions of libc and libpmem2.
tests_pool_pool_LDFLAGS = $(TEST_LINK_FLAGS) -export-dynamic

# A thousand kills, and longer runs of power cuts and of damage.
check-pool:
	$(MAKE) $(AM_MAKEFLAGS) check TESTS=tests/pool/pool TEST_DEPTH=long

.PHONY: check-pool
