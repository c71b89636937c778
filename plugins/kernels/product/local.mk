KERNELS_SOURCES += plugins/kernels/product/product_ops.c
