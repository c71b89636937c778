# The cuda plugin uses this too, so it is built without OpenCL as well.
noinst_LTLIBRARIES += plugins/kernels/libdisk_cache.la
plugins_kernels_libdisk_cache_la_SOURCES = plugins/kernels/disk_cache.c plugins/kernels/disk_cache.h

PRIM_INCLUDES = -D_GNU_SOURCE -I$(srcdir)/plugins/opencl/prim/include $(OPENCL_CFLAGS)
# A plugin links libprim.la with these, so that it exports none of the library's names.
PRIM_HIDING_FLAGS = -Wl,--exclude-libs,libprim.a

if OPENCL
pkginclude_HEADERS += plugins/opencl/prim/include/singa/prim.h plugins/opencl/prim/work_group.cl

noinst_LTLIBRARIES += plugins/opencl/prim/libprim.la
plugins_opencl_prim_libprim_la_SOURCES = \
	plugins/opencl/prim/build.c \
	plugins/opencl/prim/call.c \
	plugins/opencl/prim/call.h \
	plugins/opencl/prim/device/elements.cl \
	plugins/opencl/prim/device/fold.cl \
	plugins/opencl/prim/device/fold_chunks.cl \
	plugins/opencl/prim/device/fold_kernels.cl \
	plugins/opencl/prim/device/fold_tiles.cl \
	plugins/opencl/prim/device/histogram.cl \
	plugins/opencl/prim/device/job.cl \
	plugins/opencl/prim/device/radix.cl \
	plugins/opencl/prim/device/radix_chunks.cl \
	plugins/opencl/prim/device/radix_kernels.cl \
	plugins/opencl/prim/device/radix_tiles.cl \
	plugins/opencl/prim/devices.c \
	plugins/opencl/prim/environment.c \
	plugins/opencl/prim/environment.h \
	plugins/opencl/prim/failure.c \
	plugins/opencl/prim/failure.h \
	plugins/opencl/prim/fold.c \
	plugins/opencl/prim/histogram.c \
	plugins/opencl/prim/options.c \
	plugins/opencl/prim/plan.c \
	plugins/opencl/prim/plan.h \
	plugins/opencl/prim/sort.c \
	plugins/opencl/prim/source.c \
	plugins/opencl/prim/work_group.cl
plugins_opencl_prim_libprim_la_CPPFLAGS = $(PRIM_INCLUDES)
plugins_opencl_prim_libprim_la_LIBADD = plugins/kernels/libdisk_cache.la $(OPENCL_LIBS) -lm

lib_LTLIBRARIES += plugins/opencl/prim/libsinga-prim.la
plugins_opencl_prim_libsinga_prim_la_SOURCES =
plugins_opencl_prim_libsinga_prim_la_LDFLAGS = $(LIBRARY_LINK_FLAGS)
plugins_opencl_prim_libsinga_prim_la_LIBADD = plugins/opencl/prim/libprim.la
endif
