# `make gpu-bundle`; see docs/gpu-bundle.md.
GPU_BUNDLE = singa-gpu-bundle.tar.gz
# CUB tunes its kernels for the architecture that it is compiled for, so each has its own pass.
GPU_BUNDLE_CUB_FLAGS = -gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_90,code=sm_90 \
	-gencode=arch=compute_90,code=compute_90
GPU_BUNDLE_TOOLS = bench/gpu/agree$(EXEEXT) bench/gpu/timed$(EXEEXT) $(GPU_BUNDLE_PRIM)
GPU_BUNDLE_PRIM =
GPU_BUNDLE_NVIDIA = cublaslt
GPU_BUNDLE_SHELL = bench/gpu/checks.sh bench/gpu/jobs.sh bench/gpu/run.sh bench/gpu/timings.sh \
	bench/gpu/with.sh

EXTRA_PROGRAMS += bench/gpu/agree bench/gpu/timed
bench_gpu_agree_SOURCES = tests/vendor/agree.c
bench_gpu_agree_LDADD = tests/support/libtap.la $(EXAMPLE_LINKS)
bench_gpu_timed_LDADD = $(EXAMPLE_LINKS) -lm

check_LTLIBRARIES += bench/gpu/counter.la
bench_gpu_counter_la_SOURCES = bench/gpu/counter.c
bench_gpu_counter_la_CPPFLAGS = $(CORE_INCLUDES)
bench_gpu_counter_la_LDFLAGS = $(TEST_PLUGIN_LINK_FLAGS)

if HAVE_CUDNN
GPU_BUNDLE_NVIDIA += cudnn
endif
if HAVE_CUB
GPU_BUNDLE_NVIDIA += cub
if OPENCL
GPU_BUNDLE_PRIM += bench/gpu/prim$(EXEEXT)
EXTRA_PROGRAMS += bench/gpu/prim
bench_gpu_prim_SOURCES = bench/measure.h bench/prim.c bench/prim_peer.h
bench_gpu_prim_CPPFLAGS = $(PRIM_INCLUDES)
bench_gpu_prim_LDADD = bench/gpu/prim_cub.o plugins/opencl/prim/libsinga-prim.la $(OPENCL_LIBS) \
	-L$(CUDA_LIBDIR) -lcudart_static -lstdc++ -lrt
endif
endif

bench/gpu/prim_cub.o: bench/gpu/prim_cub.cu bench/prim_peer.h
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(NVCC) -std=c++17 -O2 -DNDEBUG -DNVTX_DISABLE \
		$(PRIM_INCLUDES) $(GPU_BUNDLE_CUB_FLAGS) $(NVCCFLAGS) -c -o $@ $<

CLEANFILES += $(GPU_BUNDLE) $(GPU_BUNDLE_TOOLS)
EXTRA_DIST += $(GPU_BUNDLE_SHELL) bench/gpu/pack.sh bench/gpu/prim_cub.cu bench/contest.py \
	bench/device_peer.py

.PHONY: gpu-bundle
gpu-bundle: all $(GPU_BUNDLE_TOOLS) bench/gpu/counter.la
	@stage=$$(mktemp -d) && trap 'rm -rf "$$stage"' EXIT && \
	{ $(MAKE) $(AM_MAKEFLAGS) install DESTDIR="$$stage" && \
		$(LIBTOOL) --mode=install $(INSTALL) $(GPU_BUNDLE_TOOLS) "$$stage$(bindir)"; \
	} >"$$stage/log" 2>&1 || { cat "$$stage/log" >&2; exit 1; }; \
	STRIP='$(STRIP)' OPENBLAS_FILE='$(OPENBLAS_FILE)' \
		bash $(srcdir)/bench/gpu/pack.sh '$(GPU_BUNDLE)' "$$stage$(bindir)" \
		"$$stage$(libdir)" bench/gpu/.libs/counter.so $(GPU_BUNDLE_NVIDIA)
