ONNX_TESTS = tests/onnx/export tests/onnx/importer tests/onnx/suite
check_PROGRAMS += $(ONNX_TESTS)
TESTS += $(ONNX_TESTS)

tests_onnx_export_SOURCES = \
	tests/onnx/export.c \
	tests/onnx/export.h \
	tests/onnx/export_built_in.c \
	tests/onnx/export_own.c
tests_onnx_export_LDADD = tests/model/libfixture.la

tests_onnx_importer_SOURCES = \
	tests/onnx/damage.c \
	tests/onnx/importer.c \
	tests/onnx/message.c \
	tests/onnx/message.h \
	tests/onnx/rewriting.c \
	tests/onnx/running.c \
	tests/onnx/tensor_ops.c \
	tests/onnx/tuning.c
tests_onnx_importer_LDADD = tests/io/libfiles.la tests/model/libfixture.la

tests_onnx_suite_CPPFLAGS = $(MODEL_INCLUDES) $(JANSSON_CFLAGS)
tests_onnx_suite_LDADD = tests/io/libfiles.la tests/support/libtap.la model/libsinga-model.la \
	io/libsinga-io.la libsinga-core/libsinga-core.la $(JANSSON_LIBS)

EXTRA_DIST += tests/onnx/commands.sh

if HAVE_PROTOBUF
check_PROGRAMS += tests/onnx/make_models tests/onnx/table
TESTS += tests/onnx/commands.sh tests/onnx/table

tests_onnx_make_models_SOURCES = tests/onnx/make_models.c tests/onnx/message.c tests/onnx/message.h
tests_onnx_make_models_LDADD = $(tests_onnx_importer_LDADD)

# The op table is not exported, so this takes the library's objects.
tests_onnx_table_CPPFLAGS = $(model_libsinga_model_la_CPPFLAGS)
tests_onnx_table_LDADD = $(model_libsinga_model_la_OBJECTS) $(model_libsinga_model_la_LIBADD) \
	tests/io/libfiles.la tests/support/libtap.la
tests_onnx_table_DEPENDENCIES = model/libsinga-model.la tests/io/libfiles.la tests/support/libtap.la
endif
