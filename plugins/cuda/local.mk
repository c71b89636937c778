# The cuda plugin. It links to none of NVIDIA's libraries, and loads each when it needs it.
CUDA_PLUGIN_CPPFLAGS = $(CORE_INCLUDES) $(CUDA_CPPFLAGS)

include plugins/cuda/libraries/local.mk

if HAVE_CUDA
plugin_LTLIBRARIES += plugins/singa-cuda.la
endif
plugins_singa_cuda_la_SOURCES = \
	plugins/cuda/capture.c \
	plugins/cuda/compiler.c \
	plugins/cuda/compiler.h \
	plugins/cuda/context.c \
	plugins/cuda/device.h \
	plugins/cuda/driver.c \
	plugins/cuda/driver.h \
	plugins/cuda/math.c \
	plugins/cuda/memory.c \
	plugins/cuda/modules.c \
	plugins/cuda/plugin.c \
	plugins/cuda/queues.c \
	plugins/cuda/timer.c \
	plugins/cuda/upload.c
if HAVE_NCCL
plugins_singa_cuda_la_SOURCES += plugins/cuda/collectives.c
endif
plugins_singa_cuda_la_CPPFLAGS = $(KERNELS_CPPFLAGS) $(CUDA_CPPFLAGS)
plugins_singa_cuda_la_LDFLAGS = $(PLUGIN_LINK_FLAGS)
plugins_singa_cuda_la_LIBADD = plugins/cuda/libraries/liblibraries.la \
	plugins/kernels/libdisk_cache.la plugins/kernels/libkernels.la plugins/kernels/libwork_group.la
