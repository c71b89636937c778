KERNELS_SOURCES += \
	plugins/kernels/elementwise/compiled.c \
	plugins/kernels/elementwise/compiled.cl \
	plugins/kernels/elementwise/copy.c \
	plugins/kernels/elementwise/elementwise.h \
	plugins/kernels/elementwise/elementwise_ops.c \
	plugins/kernels/elementwise/fill.c \
	plugins/kernels/elementwise/interpreted.c \
	plugins/kernels/elementwise/interpreted.cl \
	plugins/kernels/elementwise/pointwise.c \
	plugins/kernels/elementwise/ramp.cl \
	plugins/kernels/elementwise/random.c \
	plugins/kernels/elementwise/random.cl \
	plugins/kernels/elementwise/step.c \
	plugins/kernels/elementwise/step.cl \
	plugins/kernels/elementwise/transpose.cl
