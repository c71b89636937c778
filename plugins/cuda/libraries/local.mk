# The layer over NVIDIA's libraries, which the cuda plugin links in.
if HAVE_CUDA
noinst_LTLIBRARIES += plugins/cuda/libraries/liblibraries.la
endif
plugins_cuda_libraries_liblibraries_la_SOURCES = \
	plugins/cuda/libraries/libraries.h \
	plugins/cuda/libraries/load.c
plugins_cuda_libraries_liblibraries_la_CPPFLAGS = $(CUDA_PLUGIN_CPPFLAGS) \
	-DTOOLKIT_FOLDER='"$(CUDA_LIBDIR)"'
