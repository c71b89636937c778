# Export. This file is read with or without protobuf-c.
if HAVE_PROTOBUF
model_libsinga_model_la_SOURCES += \
	model/onnx/export/axes.c \
	model/onnx/export/export.c \
	model/onnx/export/functions.c \
	model/onnx/export/idioms.c \
	model/onnx/export/norms.c \
	model/onnx/export/products.c \
	model/onnx/export/recurrent.c \
	model/onnx/export/sizes.c \
	model/onnx/export/trace.c \
	model/onnx/export/trace.h \
	model/onnx/export/translate.c \
	model/onnx/export/translate.h \
	model/onnx/export/views.c \
	model/onnx/export/windows.c \
	model/onnx/export/writer.c \
	model/onnx/export/writer.h
endif
