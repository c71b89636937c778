KERNELS_SOURCES += plugins/kernels/sequence/sequence_ops.c
