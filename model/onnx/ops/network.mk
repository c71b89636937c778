model_libsinga_model_la_SOURCES += \
	model/onnx/ops/attention.c \
	model/onnx/ops/boxes.c \
	model/onnx/ops/conv.c \
	model/onnx/ops/dropout.c \
	model/onnx/ops/linear_attention.c \
	model/onnx/ops/network.c \
	model/onnx/ops/network.h \
	model/onnx/ops/norm.c \
	model/onnx/ops/pool.c \
	model/onnx/ops/product.c \
	model/onnx/ops/recurrent.c \
	model/onnx/ops/resize.c \
	model/onnx/ops/sample.c \
	model/onnx/ops/softmax.c \
	model/onnx/ops/window.c \
	model/onnx/ops/window.h
