KERNELS_SOURCES += \
	plugins/kernels/sequence/attention.c \
	plugins/kernels/sequence/attention.cl \
	plugins/kernels/sequence/recurrent.c \
	plugins/kernels/sequence/recurrent.cl \
	plugins/kernels/sequence/runs.cl \
	plugins/kernels/sequence/sequence.c \
	plugins/kernels/sequence/sequence.h \
	plugins/kernels/sequence/sequence_ops.c
