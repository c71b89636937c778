model_libsinga_model_la_SOURCES += \
	model/onnx/ops/activation.c \
	model/onnx/ops/algebra.c \
	model/onnx/ops/bitwise.c \
	model/onnx/ops/choose.c \
	model/onnx/ops/create.c \
	model/onnx/ops/cut.c \
	model/onnx/ops/elementwise.c \
	model/onnx/ops/index.c \
	model/onnx/ops/reduce.c \
	model/onnx/ops/sequence.c \
	model/onnx/ops/signal.c \
	model/onnx/ops/tensor.c \
	model/onnx/ops/tensor.h \
	model/onnx/ops/view.c
