if OPENCL
plugin_LTLIBRARIES += plugins/singa-opencl.la
plugins_singa_opencl_la_SOURCES = \
	plugins/opencl/clblast.c \
	plugins/opencl/launch.c \
	plugins/opencl/listing.c \
	plugins/opencl/memo.c \
	plugins/opencl/memory.c \
	plugins/opencl/opencl.h \
	plugins/opencl/plugin.c \
	plugins/opencl/primitives.c
plugins_singa_opencl_la_CPPFLAGS = $(KERNELS_CPPFLAGS) $(PRIM_INCLUDES)
plugins_singa_opencl_la_LDFLAGS = $(PLUGIN_LINK_FLAGS) $(PRIM_HIDING_FLAGS)
plugins_singa_opencl_la_LIBADD = plugins/kernels/libkernels.la plugins/opencl/prim/libprim.la
endif
