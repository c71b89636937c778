# The tests of the cuda plugin, which need no GPU and use none.
include tests/cuda/libraries/local.mk

CUDA_SHELL_TESTS = \
	tests/cuda/opening.sh \
	tests/cuda/running.sh \
	tests/cuda/sm_80.sh \
	tests/cuda/sm_90.sh
TESTS += $(CUDA_SHELL_TESTS)
EXTRA_DIST += $(CUDA_SHELL_TESTS) tests/cuda/common.sh

if HAVE_CUDA
check_LTLIBRARIES += tests/cuda/driver/libcuda.la tests/cuda/libharness.la
check_PROGRAMS += tests/cuda/device tests/cuda/failures tests/cuda/replay
TESTS += tests/cuda/device tests/cuda/failures tests/cuda/replay
endif

tests_cuda_driver_libcuda_la_SOURCES = \
	tests/cuda/driver/calls.c \
	tests/cuda/driver/contexts.c \
	tests/cuda/driver/control.h \
	tests/cuda/driver/cubin.c \
	tests/cuda/driver/driver.h \
	tests/cuda/driver/graphs.c \
	tests/cuda/driver/memory.c \
	tests/cuda/driver/modules.c \
	tests/cuda/driver/streams.c \
	tests/cuda/ptx/arithmetic.c \
	tests/cuda/ptx/decode.c \
	tests/cuda/ptx/machine.h \
	tests/cuda/ptx/memory.c \
	tests/cuda/ptx/parse.c \
	tests/cuda/ptx/parser.h \
	tests/cuda/ptx/ptx.h \
	tests/cuda/ptx/run.c \
	tests/cuda/ptx/words.c
tests_cuda_driver_libcuda_la_CPPFLAGS = $(CUDA_PLUGIN_CPPFLAGS)
tests_cuda_driver_libcuda_la_LDFLAGS = $(STANDIN_LINK_FLAGS) -version-info 1
tests_cuda_driver_libcuda_la_LIBADD = -lm

# A program that links to the stand-in has it loaded, so the plugin finds no other driver.
CUDA_TEST_CPPFLAGS = $(AM_CPPFLAGS) $(CUDA_CPPFLAGS) -DBUILD_FOLDER='"$(abs_top_builddir)"'
CUDA_TEST_LDADD = tests/cuda/libharness.la tests/cuda/driver/libcuda.la \
	tests/support/libtap.la model/libsinga-model.la libsinga-core/libsinga-core.la
tests_cuda_libharness_la_SOURCES = tests/cuda/harness.c tests/cuda/harness.h
tests_cuda_libharness_la_CPPFLAGS = $(CUDA_TEST_CPPFLAGS)
EXTRA_tests_cuda_libharness_la_DEPENDENCIES = plugins/singa-cuda.la
tests_cuda_device_CPPFLAGS = $(CUDA_TEST_CPPFLAGS)
tests_cuda_device_LDADD = $(CUDA_TEST_LDADD)
tests_cuda_failures_CPPFLAGS = $(CUDA_TEST_CPPFLAGS)
tests_cuda_failures_LDADD = $(CUDA_TEST_LDADD)
tests_cuda_replay_CPPFLAGS = $(CUDA_TEST_CPPFLAGS)
tests_cuda_replay_LDADD = $(CUDA_TEST_LDADD)
