# `make bench-linear LINEAR_BENCH_FLAGS='64 784 256'`; see docs/cpu-kernels.md.
LINEAR_BENCH_FLAGS =

EXTRA_PROGRAMS += bench/linear
bench_linear_SOURCES = bench/linear.c bench/peak.h
bench_linear_CPPFLAGS = $(CORE_INCLUDES) $(OPENBLAS_CFLAGS)
bench_linear_CFLAGS = $(bench_machine_CFLAGS)
bench_linear_LDADD = libsinga-core/libsinga-core.la $(OPENBLAS_LIBS) -lm

.PHONY: bench-linear
bench-linear: all bench/linear$(EXEEXT)
	@bench/linear$(EXEEXT) $(LINEAR_BENCH_FLAGS)
