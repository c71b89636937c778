KERNELS_SOURCES += \
	plugins/kernels/network/batch_norm.c \
	plugins/kernels/network/batch_norm.cl \
	plugins/kernels/network/batch_norm_gradient.cl \
	plugins/kernels/network/batch_statistics.cl \
	plugins/kernels/network/column_sums.cl \
	plugins/kernels/network/layer_norm.c \
	plugins/kernels/network/layer_norm.cl \
	plugins/kernels/network/layer_norm_gradient.cl \
	plugins/kernels/network/mttkrp.c \
	plugins/kernels/network/mttkrp.cl \
	plugins/kernels/network/network.h \
	plugins/kernels/network/network_ops.c \
	plugins/kernels/network/norm.c \
	plugins/kernels/network/norm.cl \
	plugins/kernels/network/pool.c \
	plugins/kernels/network/pool.cl \
	plugins/kernels/network/softmax.c \
	plugins/kernels/network/softmax.cl \
	plugins/kernels/network/sparse.c \
	plugins/kernels/network/sparse.cl
