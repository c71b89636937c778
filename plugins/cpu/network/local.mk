CPU_ISA_SOURCES += plugins/cpu/network/batch_norm.c plugins/cpu/network/network.h \
	plugins/cpu/network/network_ops.c plugins/cpu/network/optimizer.c plugins/cpu/network/pool.c \
	plugins/cpu/network/softmax.c plugins/cpu/network/activation.c
