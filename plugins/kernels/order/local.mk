KERNELS_SOURCES += \
	plugins/kernels/order/arg_reduce.c \
	plugins/kernels/order/arg_reduce.cl \
	plugins/kernels/order/index.c \
	plugins/kernels/order/index.cl \
	plugins/kernels/order/keys.cl \
	plugins/kernels/order/lines.c \
	plugins/kernels/order/lines.cl \
	plugins/kernels/order/lines.h \
	plugins/kernels/order/number.cl \
	plugins/kernels/order/order.h \
	plugins/kernels/order/order_ops.c \
	plugins/kernels/order/reduce.c \
	plugins/kernels/order/reduce.cl \
	plugins/kernels/order/sort.c \
	plugins/kernels/order/sort.cl \
	plugins/kernels/order/team.cl \
	plugins/kernels/order/top_k.cl
