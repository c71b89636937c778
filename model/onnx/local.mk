pkginclude_HEADERS += model/include/singa/onnx.h
model_libsinga_model_la_SOURCES += model/onnx/import.h
EXTRA_DIST += model/onnx/onnx.proto

if HAVE_PROTOBUF
model_libsinga_model_la_SOURCES += \
	model/onnx/attribute.c \
	model/onnx/build.c \
	model/onnx/build.h \
	model/onnx/build_attributes.c \
	model/onnx/call.c \
	model/onnx/external.c \
	model/onnx/frame.h \
	model/onnx/graph.c \
	model/onnx/graph.h \
	model/onnx/head.c \
	model/onnx/import.c \
	model/onnx/marks.c \
	model/onnx/model.h \
	model/onnx/op.h \
	model/onnx/ops/basic.c \
	model/onnx/ops/control.c \
	model/onnx/order.c \
	model/onnx/roles.c \
	model/onnx/run.c \
	model/onnx/store.c \
	model/onnx/table.c \
	model/onnx/tensor.c \
	model/onnx/types.c \
	model/onnx/wire.c
ONNX_SCHEMA = model/onnx/onnx.pb-c.c model/onnx/onnx.pb-c.h
nodist_model_libsinga_model_la_SOURCES = $(ONNX_SCHEMA)
BUILT_SOURCES += $(ONNX_SCHEMA)
CLEANFILES += $(ONNX_SCHEMA)
# The generated code asserts, and the library must never abort.
model_libsinga_model_la_CPPFLAGS += -I$(builddir)/model -DNDEBUG
$(model_libsinga_model_la_OBJECTS): | model/onnx/onnx.pb-c.h

include model/onnx/ops/network.mk
include model/onnx/ops/tensor.mk
include model/onnx/rewrite/local.mk
else
model_libsinga_model_la_SOURCES += model/onnx/absent.c
endif

include model/onnx/export/local.mk
