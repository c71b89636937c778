# The targets for the parsers outside io/. They reach inside, so they take the model library's
# objects, and compile the few other files that they need.
check_LTLIBRARIES += tests/fuzz/model/libtargets.la
tests_fuzz_libtargets_la_LIBADD += tests/fuzz/model/libtargets.la
tests_fuzz_model_libtargets_la_SOURCES = \
	cli/heritage.c \
	cli/history.c \
	cli/layer_table.c \
	cli/options.c \
	cli/print.c \
	cli/scaling.c \
	cli/text.c \
	libsinga-core/device/cgroup.c \
	libsinga-core/device/elf_check.c \
	plugins/kernels/disk_cache.c \
	tests/fuzz/model/arguments.c \
	tests/fuzz/model/budget.c \
	tests/fuzz/model/budget.h \
	tests/fuzz/model/caches.c \
	tests/fuzz/model/checkpoint.c \
	tests/fuzz/model/description.c \
	tests/fuzz/model/dice.c \
	tests/fuzz/model/dice.h \
	tests/fuzz/model/json.c \
	tests/fuzz/model/json_mutator.c \
	tests/fuzz/model/json_mutator.h \
	tests/fuzz/model/machine.c \
	tests/fuzz/model/model_file.c \
	tests/fuzz/model/onnx.c \
	tests/fuzz/model/outline.c \
	tests/fuzz/model/outline.h \
	tests/fuzz/model/small_parsers.c \
	tests/fuzz/model/small_parsers.h
tests_fuzz_model_libtargets_la_CPPFLAGS = $(model_libsinga_model_la_CPPFLAGS) -I$(srcdir)/cli \
	-I$(srcdir)/libsinga-core -I$(srcdir)/plugins/kernels
tests_fuzz_model_libtargets_la_LIBADD = $(model_libsinga_model_la_OBJECTS) \
	$(model_libsinga_model_la_LIBADD)
EXTRA_tests_fuzz_model_libtargets_la_DEPENDENCIES = model/libsinga-model.la
# For budget.c, as are those below.
FUZZ_LINK_FLAGS += -Wl,--wrap=singa_recurrent

if HAVE_PROTOBUF
tests_fuzz_model_libtargets_la_SOURCES += \
	tests/fuzz/model/messages.c \
	tests/fuzz/model/onnx_mutator.c \
	tests/fuzz/model/onnx_mutator.h
tests_fuzz_model_libtargets_la_CPPFLAGS += -DFUZZ_ONNX
$(tests_fuzz_model_libtargets_la_OBJECTS): | model/onnx/onnx.pb-c.h
FUZZ_LINK_FLAGS += -Wl,--wrap=onnx_enter_host,--wrap=onnx_run_graph,--wrap=onnx_scratch
endif
