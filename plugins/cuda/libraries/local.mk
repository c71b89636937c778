# The layer over NVIDIA's libraries, which the cuda plugin links in.
if HAVE_CUDA
noinst_LTLIBRARIES += plugins/cuda/libraries/liblibraries.la
endif
plugins_cuda_libraries_liblibraries_la_SOURCES = \
	plugins/cuda/libraries/aids.c \
	plugins/cuda/libraries/context.c \
	plugins/cuda/libraries/context.h \
	plugins/cuda/libraries/cub/calls.h \
	plugins/cuda/libraries/cub/library.c \
	plugins/cuda/libraries/cub/line.c \
	plugins/cuda/libraries/cub/line.h \
	plugins/cuda/libraries/cub/order.h \
	plugins/cuda/libraries/cublaslt/descriptors.c \
	plugins/cuda/libraries/cublaslt/descriptors.h \
	plugins/cuda/libraries/cublaslt/library.c \
	plugins/cuda/libraries/cublaslt/product.c \
	plugins/cuda/libraries/cublaslt/product.h \
	plugins/cuda/libraries/libraries.h \
	plugins/cuda/libraries/load.c \
	plugins/cuda/libraries/staging.c \
	plugins/cuda/libraries/staging.h
if HAVE_CUDNN
plugins_cuda_libraries_liblibraries_la_SOURCES += \
	plugins/cuda/libraries/cudnn/attention.c \
	plugins/cuda/libraries/cudnn/backend.c \
	plugins/cuda/libraries/cudnn/backend.h \
	plugins/cuda/libraries/cudnn/convolution.c \
	plugins/cuda/libraries/cudnn/engines.c \
	plugins/cuda/libraries/cudnn/graph.c \
	plugins/cuda/libraries/cudnn/graph.h \
	plugins/cuda/libraries/cudnn/library.c \
	plugins/cuda/libraries/cudnn/operations.c \
	plugins/cuda/libraries/cudnn/timing.c
endif
plugins_cuda_libraries_liblibraries_la_CPPFLAGS = $(CUDA_PLUGIN_CPPFLAGS) \
	-DTOOLKIT_FOLDER='"$(CUDA_LIBDIR)"'

# CUB's kernels, with the CUDA runtime linked in and hidden. The plugin finds them beside itself.
if HAVE_CUB
plugin_LTLIBRARIES += plugins/cuda-cub.la
endif
plugins_cuda_cub_la_SOURCES = plugins/cuda/libraries/cub/calls.cu
plugins_cuda_cub_la_LDFLAGS = $(PLUGIN_LINK_FLAGS) -Wl,--exclude-libs,ALL \
	-export-symbols-regex '^singa_cub_run_1$$'
plugins_cuda_cub_la_LIBADD = -L$(CUDA_LIBDIR) -lcudart_static -lstdc++ -lrt
plugins_cuda_cub_la_LIBTOOLFLAGS = --tag=CC
EXTRA_DIST += plugins/cuda/libraries/cub/nvcc.sh

plugins/cuda/libraries/cub/calls.lo: plugins/cuda/libraries/cub/calls.h \
	plugins/cuda/libraries/cub/order.h

.cu.lo:
	$(AM_V_GEN)$(LIBTOOL) $(AM_V_lt) --tag=CC --mode=compile \
		$(SHELL) $(srcdir)/plugins/cuda/libraries/cub/nvcc.sh $(NVCC) -std=c++17 -O2 \
		-DNDEBUG -DNVTX_DISABLE $(CORE_INCLUDES) --compiler-options=-fvisibility=hidden \
		$(CUB_ARCHITECTURE_FLAGS) $(NVCCFLAGS) -c -o $@ $<
