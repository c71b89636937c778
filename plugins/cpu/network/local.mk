CPU_ISA_SOURCES += plugins/cpu/network/network_ops.c
