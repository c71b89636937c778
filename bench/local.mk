# `make bench PYTHON=/path/to/python BENCH_FLAGS='cnn --batch 128'`; see docs/performance.md.
PYTHON = python3
BENCH_FLAGS =

EXTRA_PROGRAMS += bench/machine
bench_machine_SOURCES = bench/machine.c bench/peak.h
# ISO C mode forbids fusing a multiply with an add unless asked.
bench_machine_CFLAGS = $(AM_CFLAGS) $(OPENMP_CFLAGS) -ffp-contract=fast
CLEANFILES += bench/machine$(EXEEXT)
EXTRA_DIST += bench/compare.py bench/models.py bench/peer.py bench/widths.py \
	bench/workloads.py pyproject.toml

.PHONY: bench
bench: all bench/machine$(EXEEXT)
	@$(if $(BENCH_FLAGS),:,$(MAKE) $(AM_MAKEFLAGS) bench-prim)
	@$(if $(BENCH_FLAGS),:,$(MAKE) $(AM_MAKEFLAGS) bench-product)
	@$(if $(BENCH_FLAGS),:,$(MAKE) $(AM_MAKEFLAGS) bench-linear)
	@$(if $(BENCH_FLAGS),:,$(MAKE) $(AM_MAKEFLAGS) bench-csv)
	@$(if $(BENCH_FLAGS),:,$(MAKE) $(AM_MAKEFLAGS) bench-images)
	@$(if $(BENCH_FLAGS),:,$(MAKE) $(AM_MAKEFLAGS) bench-pool)
	@$(if $(BENCH_FLAGS),:,$(MAKE) $(AM_MAKEFLAGS) bench-mttkrp)
	@$(if $(BENCH_FLAGS),:,$(MAKE) $(AM_MAKEFLAGS) bench-cpd)
	@command -v $(PYTHON) >/dev/null || \
		{ echo "make bench needs Python with PyTorch: name one with PYTHON=PATH" >&2; exit 1; }
	@$(if $(BENCH_FLAGS),:,$(MAKE) $(AM_MAKEFLAGS) bench-onnx)
	@$(if $(BENCH_FLAGS),:,$(MAKE) $(AM_MAKEFLAGS) bench-ranks)
	@$(PYTHON) -B $(srcdir)/bench/compare.py --build $(builddir) $(BENCH_FLAGS)

include bench/linear.mk
include bench/mttkrp.mk
include bench/onnx.mk
include bench/prim.mk
include bench/product.mk
include bench/csv.mk
include bench/threads.mk
include bench/images.mk
include bench/ranks.mk
include bench/cpd.mk
include bench/pool.mk
include bench/gpu/local.mk
