KERNELS_SOURCES += plugins/kernels/order/order_ops.c
