CPU_ISA_SOURCES += plugins/cpu/base/base_ops.c
