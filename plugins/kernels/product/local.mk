KERNELS_SOURCES += \
	plugins/kernels/product/blocked.cl \
	plugins/kernels/product/conv.c \
	plugins/kernels/product/direct.cl \
	plugins/kernels/product/finish.cl \
	plugins/kernels/product/matmul.c \
	plugins/kernels/product/method.c \
	plugins/kernels/product/product.c \
	plugins/kernels/product/product.cl \
	plugins/kernels/product/product.h \
	plugins/kernels/product/product_ops.c \
	plugins/kernels/product/tiled.cl
