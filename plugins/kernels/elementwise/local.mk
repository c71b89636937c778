KERNELS_SOURCES += \
	plugins/kernels/elementwise/copy.c \
	plugins/kernels/elementwise/elementwise.h \
	plugins/kernels/elementwise/elementwise_ops.c \
	plugins/kernels/elementwise/fill.c \
	plugins/kernels/elementwise/pointwise.c \
	plugins/kernels/elementwise/pointwise.cl \
	plugins/kernels/elementwise/ramp.cl \
	plugins/kernels/elementwise/random.c \
	plugins/kernels/elementwise/random.cl
