# These tests load the cpu plugin themselves, to reach every instruction set in one process.
check_LTLIBRARIES += tests/cpu/libharness.la
tests_cpu_libharness_la_SOURCES = tests/cpu/harness.c tests/cpu/harness.h
tests_cpu_libharness_la_CPPFLAGS = $(CORE_INCLUDES) -DPLUGINS='"$(abs_top_builddir)/plugins"'
tests_cpu_libharness_la_LIBADD = tests/support/libtap.la
EXTRA_tests_cpu_libharness_la_DEPENDENCIES = plugins/singa-cpu.la $(check_DATA)

CPU_TESTS = tests/cpu/accuracy tests/cpu/bits tests/cpu/device tests/cpu/layouts
check_PROGRAMS += $(CPU_TESTS)
TESTS += $(CPU_TESTS)

tests_cpu_accuracy_LDADD = tests/cpu/libharness.la
tests_cpu_bits_LDADD = tests/cpu/libharness.la
tests_cpu_device_LDADD = tests/cpu/libharness.la
tests_cpu_layouts_LDADD = tests/cpu/libharness.la

# Outside `make check`, since it needs a cross compiler and some minutes.
EXTRA_DIST += tests/cpu/neon.sh
.PHONY: check-neon
check-neon:
	$(MAKE) $(AM_MAKEFLAGS) check-TESTS TESTS=tests/cpu/neon.sh check_PROGRAMS= check_LTLIBRARIES= \
		check_DATA=
