# `make bench-onnx ONNX_BENCH_FLAGS='resnet50 --threads 1'`; see docs/onnx.md.
ONNX_BENCH_FLAGS =

EXTRA_PROGRAMS += bench/onnx_timer
bench_onnx_timer_LDADD = model/libsinga-model.la io/libsinga-io.la libsinga-core/libsinga-core.la
EXTRA_DIST += bench/onnx_compare.py

.PHONY: bench-onnx
if HAVE_PROTOBUF
bench-onnx: all bench/onnx_timer$(EXEEXT)
	@$(PYTHON) -B $(srcdir)/bench/onnx_compare.py --build $(builddir) $(ONNX_BENCH_FLAGS)
else
bench-onnx:
	@echo "ONNX models are not timed: this build has no protobuf-c."
endif
