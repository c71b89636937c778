CPU_SOURCES += \
	plugins/cpu/base/base_ops.c \
	plugins/cpu/base/base_ops.h \
	plugins/cpu/base/convert.c \
	plugins/cpu/base/convert.h \
	plugins/cpu/base/copy.c \
	plugins/cpu/base/copy.h \
	plugins/cpu/base/index.c \
	plugins/cpu/base/lines.c \
	plugins/cpu/base/lines.h \
	plugins/cpu/base/loops.h \
	plugins/cpu/base/pointwise.c \
	plugins/cpu/base/random.c \
	plugins/cpu/base/reduce.c \
	plugins/cpu/base/scalar_loops.c \
	plugins/cpu/base/scan.c \
	plugins/cpu/base/sort.c \
	plugins/cpu/base/walk.c \
	plugins/cpu/base/walk.h
CPU_ISA_SOURCES += \
	plugins/cpu/base/cast_loops.c \
	plugins/cpu/base/function_loops.c \
	plugins/cpu/base/vector_loops.c
