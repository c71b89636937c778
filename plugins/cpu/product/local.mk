CPU_SOURCES += \
	plugins/cpu/product/batch.c \
	plugins/cpu/product/batch.h \
	plugins/cpu/product/claims.c \
	plugins/cpu/product/claims.h \
	plugins/cpu/product/plain.c \
	plugins/cpu/product/work.c \
	plugins/cpu/product/work.h
CPU_ISA_SOURCES += \
	plugins/cpu/product/band.c \
	plugins/cpu/product/band.h \
	plugins/cpu/product/conv.c \
	plugins/cpu/product/conv.h \
	plugins/cpu/product/conv_weight_planes.c \
	plugins/cpu/product/conv_weight_planes.h \
	plugins/cpu/product/conv_weights.c \
	plugins/cpu/product/depthwise.c \
	plugins/cpu/product/epilogue.c \
	plugins/cpu/product/epilogue.h \
	plugins/cpu/product/matmul.c \
	plugins/cpu/product/narrow.c \
	plugins/cpu/product/pack.c \
	plugins/cpu/product/planes.c \
	plugins/cpu/product/planes.h \
	plugins/cpu/product/product.c \
	plugins/cpu/product/product.h \
	plugins/cpu/product/product_ops.c \
	plugins/cpu/product/product_ops.h \
	plugins/cpu/product/tile.c \
	plugins/cpu/product/tile.h \
	plugins/cpu/product/weights.c \
	plugins/cpu/product/weights.h \
	plugins/cpu/product/winograd.c \
	plugins/cpu/product/winograd.h \
	plugins/cpu/product/winograd_axis.h \
	plugins/cpu/product/winograd_inputs.c \
	plugins/cpu/product/winograd_outputs.c
CPU_CPPFLAGS += $(OPENBLAS_CFLAGS)
CPU_LIBS += $(OPENBLAS_RUN_PATH)
