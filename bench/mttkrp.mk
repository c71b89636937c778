# `make bench-mttkrp MTTKRP_BENCH_FLAGS=tuning`; see docs/mttkrp.md.
MTTKRP_BENCH_FLAGS =

EXTRA_PROGRAMS += bench/mttkrp
bench_mttkrp_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/model
bench_mttkrp_LDADD = $(FIBRES_LIBS)

.PHONY: bench-mttkrp
bench-mttkrp: all bench/mttkrp$(EXEEXT)
	@bench/mttkrp$(EXEEXT) $(MTTKRP_BENCH_FLAGS)
