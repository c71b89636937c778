# The tests of the layer over NVIDIA's libraries.
TESTS += tests/cuda/libraries/conform.sh
EXTRA_DIST += tests/cuda/libraries/conform.sh

LIBRARY_TEST_CPPFLAGS = $(CUDA_PLUGIN_CPPFLAGS) -DBUILD_FOLDER='"$(abs_top_builddir)"' \
	-DTOOLKIT_FOLDER='"$(CUDA_LIBDIR)"'

# The stand-ins have the real sonames, so with their .libs on LD_LIBRARY_PATH they replace those.
STANDIN_LINK_FLAGS = -shared -rpath /nowhere
STANDINS =
LIBRARY_TESTS =
if HAVE_CUDA
check_LTLIBRARIES += tests/cuda/libraries/libstandin.la tests/cuda/libraries/liblender.la \
	tests/cuda/libraries/libclient.la
STANDINS += tests/cuda/libraries/standin/libcublasLt.la tests/cuda/libraries/standin/cuda-cub.la \
	tests/cuda/libraries/standin/singa-layer.la
LIBRARY_TESTS += tests/cuda/libraries/cublaslt tests/cuda/libraries/real \
	tests/cuda/libraries/results
endif
if HAVE_CUDNN
STANDINS += tests/cuda/libraries/standin/libcudnn.la
LIBRARY_TESTS += tests/cuda/libraries/cudnn tests/cuda/libraries/real_cudnn
endif
check_LTLIBRARIES += $(STANDINS)
check_PROGRAMS += $(LIBRARY_TESTS)
TESTS += $(LIBRARY_TESTS)

tests_cuda_libraries_libstandin_la_SOURCES = cli/conform/number.c \
	tests/cuda/libraries/standin/standin.c tests/cuda/libraries/standin/standin.h
tests_cuda_libraries_libstandin_la_CPPFLAGS = $(CORE_INCLUDES)
tests_cuda_libraries_libstandin_la_LIBADD = -lm

CUBLAS_MAJOR = $(shell sed -n 's/^.define CUBLAS_VER_MAJOR //p' $(CUDA_INCLUDEDIR)/cublas_api.h)
tests_cuda_libraries_standin_libcublasLt_la_SOURCES = tests/cuda/libraries/standin/cublaslt.c
tests_cuda_libraries_standin_libcublasLt_la_CPPFLAGS = $(CUDA_PLUGIN_CPPFLAGS)
tests_cuda_libraries_standin_libcublasLt_la_LDFLAGS = $(STANDIN_LINK_FLAGS) \
	-version-info $(CUBLAS_MAJOR)
tests_cuda_libraries_standin_libcublasLt_la_LIBADD = tests/cuda/libraries/libstandin.la

tests_cuda_libraries_standin_libcudnn_la_SOURCES = tests/cuda/libraries/standin/cudnn.h \
	tests/cuda/libraries/standin/cudnn_descriptors.c \
	tests/cuda/libraries/standin/cudnn_operations.c
tests_cuda_libraries_standin_libcudnn_la_CPPFLAGS = $(CUDA_PLUGIN_CPPFLAGS)
tests_cuda_libraries_standin_libcudnn_la_LDFLAGS = $(STANDIN_LINK_FLAGS) -version-info 9
tests_cuda_libraries_standin_libcudnn_la_LIBADD = tests/cuda/libraries/libstandin.la

tests_cuda_libraries_standin_cuda_cub_la_SOURCES = tests/cuda/libraries/standin/cub.c
tests_cuda_libraries_standin_cuda_cub_la_LDFLAGS = $(TEST_PLUGIN_LINK_FLAGS)
tests_cuda_libraries_standin_cuda_cub_la_LIBADD = tests/cuda/libraries/libstandin.la

tests_cuda_libraries_liblender_la_SOURCES = tests/cuda/libraries/lender.c \
	tests/cuda/libraries/lender.h
tests_cuda_libraries_liblender_la_CPPFLAGS = $(LIBRARY_TEST_CPPFLAGS)
tests_cuda_libraries_liblender_la_LIBADD = plugins/cuda/libraries/liblibraries.la
EXTRA_tests_cuda_libraries_liblender_la_DEPENDENCIES = plugins/singa-cpu.la

tests_cuda_libraries_standin_singa_layer_la_SOURCES = tests/cuda/libraries/plugin.c
tests_cuda_libraries_standin_singa_layer_la_LDFLAGS = $(TEST_PLUGIN_LINK_FLAGS)
tests_cuda_libraries_standin_singa_layer_la_LIBADD = tests/cuda/libraries/liblender.la

tests_cuda_libraries_libclient_la_SOURCES = \
	tests/cuda/libraries/requests.c \
	tests/cuda/libraries/requests.h \
	tests/cuda/libraries/standins.c \
	tests/cuda/libraries/standins.h
tests_cuda_libraries_libclient_la_CPPFLAGS = $(LIBRARY_TEST_CPPFLAGS)
tests_cuda_libraries_libclient_la_LIBADD = tests/cuda/libraries/liblender.la tests/support/libtap.la

tests_cuda_libraries_cublaslt_CPPFLAGS = $(LIBRARY_TEST_CPPFLAGS)
tests_cuda_libraries_cublaslt_LDADD = tests/cuda/libraries/libclient.la
EXTRA_tests_cuda_libraries_cublaslt_DEPENDENCIES = $(STANDINS)
tests_cuda_libraries_cudnn_CPPFLAGS = $(LIBRARY_TEST_CPPFLAGS)
tests_cuda_libraries_cudnn_LDADD = tests/cuda/libraries/libclient.la
EXTRA_tests_cuda_libraries_cudnn_DEPENDENCIES = $(STANDINS)
tests_cuda_libraries_real_CPPFLAGS = $(LIBRARY_TEST_CPPFLAGS)
tests_cuda_libraries_real_LDADD = tests/cuda/libraries/libclient.la
tests_cuda_libraries_real_cudnn_CPPFLAGS = $(LIBRARY_TEST_CPPFLAGS)
tests_cuda_libraries_real_cudnn_LDADD = tests/cuda/libraries/libclient.la
tests_cuda_libraries_results_CPPFLAGS = $(LIBRARY_TEST_CPPFLAGS)
tests_cuda_libraries_results_LDADD = cli/libconform.la tests/support/libtap.la
EXTRA_tests_cuda_libraries_results_DEPENDENCIES = $(STANDINS)
