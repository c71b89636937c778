# `make crosscheck PYTHON=/path/to/python CROSSCHECK_FLAGS=conv`; see docs/building.md.
CROSSCHECK_FLAGS =

EXTRA_DIST += \
	tests/crosscheck/binding.py \
	tests/crosscheck/case.py \
	tests/crosscheck/files.py \
	tests/crosscheck/functions.py \
	tests/crosscheck/headers.py \
	tests/crosscheck/images.py \
	tests/crosscheck/layers.py \
	tests/crosscheck/library.py \
	tests/crosscheck/losses.py \
	tests/crosscheck/metrics.py \
	tests/crosscheck/onnx_models.py \
	tests/crosscheck/onnx_export.py \
	tests/crosscheck/onnx_network_nodes.py \
	tests/crosscheck/onnx_network_ops.py \
	tests/crosscheck/onnx_suite.py \
	tests/crosscheck/onnx_tensor_nodes.py \
	tests/crosscheck/onnx_tensor_ops.py \
	tests/crosscheck/onnx_training.py \
	tests/crosscheck/optimizers.py \
	tests/crosscheck/published.py \
	tests/crosscheck/run.py \
	tests/crosscheck/sequences.py \
	tests/crosscheck/twins.py \
	tests/crosscheck/zoo.py

# The two libraries take turns, so neither's threads may spin while they wait.
.PHONY: crosscheck
crosscheck: all tests/onnx/export tests/onnx/suite$(EXEEXT)
	@$(PYTHON) -c 'import importlib.util as u; exit(not u.find_spec("torch"))' || \
		{ echo "make crosscheck needs Python with PyTorch: name one with PYTHON=PATH" >&2; exit 1; }
	@OMP_WAIT_POLICY=passive PYTHONPATH='$(abs_top_srcdir)/bench' \
		$(PYTHON) -B $(srcdir)/tests/crosscheck/run.py $(CROSSCHECK_FLAGS)
