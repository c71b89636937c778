CPU_ISA_SOURCES += plugins/cpu/product/product_ops.c
