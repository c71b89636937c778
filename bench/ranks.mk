# `make bench-ranks PYTHON=/path/to/python RANKS_BENCH_FLAGS='cnn --ranks 4'`
RANKS_BENCH_FLAGS =

EXTRA_DIST += bench/ranks.py bench/ranks_peer.py

.PHONY: bench-ranks
bench-ranks: all
	@$(PYTHON) -B $(srcdir)/bench/ranks.py --build $(builddir) $(RANKS_BENCH_FLAGS)
