model_libsinga_model_la_SOURCES += \
	model/onnx/rewrite/attention.c \
	model/onnx/rewrite/gelu.c \
	model/onnx/rewrite/match.c \
	model/onnx/rewrite/norm.c \
	model/onnx/rewrite/products.c \
	model/onnx/rewrite/rewrite.c \
	model/onnx/rewrite/rewrite.h
