# `make bench-cpd SPLATT=/path/to/splatt CPD_BENCH_FLAGS='wide3 --ranks 32'`; see docs/cpd.md.
SPLATT =
MOVIELENS =
CPD_BENCH_FLAGS =

EXTRA_PROGRAMS += bench/cpd_tensor bench/usage
bench_cpd_tensor_SOURCES = bench/cpd_tensor.c
bench_cpd_tensor_LDADD = -lm
bench_usage_SOURCES = bench/usage.c
EXTRA_DIST += bench/cpd.py

.PHONY: bench-cpd
bench-cpd: all bench/cpd_tensor$(EXEEXT) bench/usage$(EXEEXT)
	@if test -n '$(SPLATT)$(CPD_BENCH_FLAGS)'; then \
		$(PYTHON) -B $(srcdir)/bench/cpd.py --build $(builddir) $(CPD_BENCH_FLAGS) \
			$(if $(SPLATT),--splatt '$(SPLATT)') $(if $(MOVIELENS),--movielens '$(MOVIELENS)'); \
	else \
		echo "CP decomposition is not timed: its peer is missing (name a binary in SPLATT)."; \
	fi
