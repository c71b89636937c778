pkginclude_HEADERS += model/include/singa/onnx.h
EXTRA_DIST += model/onnx/onnx.proto

if HAVE_PROTOBUF
model_libsinga_model_la_SOURCES += \
	model/onnx/graph.h \
	model/onnx/op.h
ONNX_SCHEMA = model/onnx/onnx.pb-c.c model/onnx/onnx.pb-c.h
nodist_model_libsinga_model_la_SOURCES = $(ONNX_SCHEMA)
BUILT_SOURCES += $(ONNX_SCHEMA)
CLEANFILES += $(ONNX_SCHEMA)
# The generated code asserts, and the library must never abort.
model_libsinga_model_la_CPPFLAGS += -I$(builddir)/model -DNDEBUG
$(model_libsinga_model_la_OBJECTS): | model/onnx/onnx.pb-c.h

# include model/onnx/ops/network.mk
# include model/onnx/ops/tensor.mk
# include model/onnx/rewrite/local.mk
endif

include model/onnx/export/local.mk
