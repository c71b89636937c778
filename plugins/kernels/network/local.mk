KERNELS_SOURCES += plugins/kernels/network/network_ops.c
