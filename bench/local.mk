# `make bench PYTHON=/path/to/python BENCH_FLAGS='cnn --batch 128'`; see docs/performance.md.
PYTHON = python3
BENCH_FLAGS =

EXTRA_PROGRAMS += bench/machine
bench_machine_SOURCES = bench/machine.c bench/peak.h
# ISO C mode forbids fusing a multiply with an add unless asked.
bench_machine_CFLAGS = $(AM_CFLAGS) $(OPENMP_CFLAGS) -ffp-contract=fast
EXTRA_DIST += bench/gauges.h bench/compare.py bench/models.py bench/peer.py bench/widths.py \
	bench/workloads.py pyproject.toml

# Each also has a target of its own, bench-NAME. With BENCH_FLAGS only the training steps are timed.
BENCHES = prim product linear csv images pool mttkrp cpd
TORCH_BENCHES = onnx ranks threads
run_benches = $(foreach name,$(if $(BENCH_FLAGS),,$1),$(MAKE) $(AM_MAKEFLAGS) bench-$(name) &&) :

.PHONY: bench
bench: all bench/machine$(EXEEXT)
	+@$(call run_benches,$(BENCHES))
	@command -v $(PYTHON) >/dev/null || \
		{ echo "make bench needs Python with PyTorch: name one with PYTHON=PATH" >&2; exit 1; }
	+@$(call run_benches,$(TORCH_BENCHES))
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
