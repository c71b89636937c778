# `make bench-pool PYTHON=/path/to/python POOL_BENCH_FLAGS='--folder /ssd --parts epoch'`; see
# docs/pool-training.md.
POOL_BENCH_FLAGS =

EXTRA_PROGRAMS += bench/pool
bench_pool_SOURCES = bench/pool.c
bench_pool_LDADD = model/libsinga-model.la io/libsinga-io.la libsinga-core/libsinga-core.la
EXTRA_DIST += bench/photographs.py bench/pool.py

.PHONY: bench-pool
if HAVE_POOL
bench-pool: all bench/pool$(EXEEXT)
	@if $(PYTHON) -c 'import torch, PIL' 2>/dev/null; then \
		$(PYTHON) -B $(srcdir)/bench/pool.py --build $(builddir) $(POOL_BENCH_FLAGS); \
	else \
		echo "The pool is not timed: $(PYTHON) cannot import torch and PIL (set PYTHON=PATH)."; \
	fi
else
bench-pool:
	@echo "The pool is not timed: this build has none."
endif
