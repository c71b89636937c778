# Every target is in both programs. See docs/fuzzing.md.
check_LTLIBRARIES += tests/fuzz/libtargets.la
tests_fuzz_libtargets_la_SOURCES = \
	tests/fuzz/fuzz.h \
	tests/fuzz/harness.c \
	tests/fuzz/targets.c
tests_fuzz_libtargets_la_CPPFLAGS = $(MODEL_INCLUDES) $(ZLIB_CFLAGS)
tests_fuzz_libtargets_la_LIBADD = tests/fuzz/io/libtargets.la tests/io/libfiles.la \
	tests/support/libtap.la io/libsinga-io.la libsinga-core/libsinga-core.la

FUZZ_LINK_FLAGS = $(TEST_LINK_FLAGS)

include tests/fuzz/io/local.mk
include tests/fuzz/model/local.mk

check_PROGRAMS += tests/fuzz/replay
TESTS += tests/fuzz/replay
tests_fuzz_replay_LDADD = tests/fuzz/libtargets.la
tests_fuzz_replay_LDFLAGS = $(FUZZ_LINK_FLAGS)

EXTRA_DIST += tests/fuzz/findings tests/fuzz/fuzzer.c tests/fuzz/run.sh

# Only the build in fuzz/ has the compiler for this.
tests/fuzz/fuzzer: tests/fuzz/fuzzer.c tests/fuzz/libtargets.la
	$(AM_V_CCLD)$(LIBTOOL) $(AM_V_lt) --tag=CC --mode=link $(CC) $(AM_CPPFLAGS) $(AM_CFLAGS) \
		$(CFLAGS) -fsanitize=fuzzer $(FUZZ_LINK_FLAGS) -o $@ $^

FUZZ_CC = clang
FUZZ_CFLAGS = -O1 -gline-tables-only -fsanitize=address,undefined -fno-sanitize-recover=all
# With its loops inlined and unrolled, one file of kernels takes minutes to instrument.
FUZZ_KERNEL_CFLAGS = $(FUZZ_CFLAGS) -Dalways_inline=noinline -Wno-pass-failed \
	-mllvm -pragma-unroll-threshold=0 -mllvm -unroll-runtime=false
FUZZ_SECONDS = 600
FUZZ_TARGETS =

fuzz/Makefile:
	$(MKDIR_P) fuzz
	cd fuzz && '$(abs_top_srcdir)/configure' --quiet CC='$(FUZZ_CC)' CFLAGS='$(FUZZ_CFLAGS)' \
		--disable-openmp --without-openblas --without-cuda --without-opencl --without-onednn \
		--without-mpi singa_cv_isa_AVX2=no singa_cv_isa_AVX512=no

# The kernels parse nothing, and counting their branches would only slow them down.
fuzzer: fuzz/Makefile
	$(MAKE) -C fuzz CFLAGS='$(FUZZ_KERNEL_CFLAGS)' $(BUILT_SOURCES) plugins/singa-cpu.la
	$(MAKE) -C fuzz CFLAGS='$(FUZZ_CFLAGS) -fsanitize=fuzzer-no-link' \
		CPPFLAGS=-DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION tests/fuzz/fuzzer

fuzz: fuzzer
	bash $(srcdir)/tests/fuzz/run.sh fuzz/tests/fuzz/fuzzer fuzz/runs $(FUZZ_SECONDS) $(FUZZ_TARGETS)

distclean-local:
	rm -rf fuzz

.PHONY: fuzz fuzzer
