# A .cl file among a library's sources is embedded in it as text; see embed.sh.
SUFFIXES = .cl
.cl.lo:
	$(AM_V_at)$(MKDIR_P) $(@D) && $(SHELL) $(srcdir)/plugins/kernels/embed.sh $< >$*.cl.c
	$(AM_V_CC)$(LTCOMPILE) -c -o $@ $*.cl.c && rm $*.cl.c
EXTRA_DIST += plugins/kernels/embed.sh

# The kernels and host logic that the GPU plugins share. Its folders add to KERNELS_SOURCES.
KERNELS_CPPFLAGS = $(CORE_INCLUDES) -I$(srcdir)/plugins/kernels
KERNELS_SOURCES = \
	plugins/kernels/arrays.c \
	plugins/kernels/arrays.h \
	plugins/kernels/dialect/axes.cl \
	plugins/kernels/dialect/common.cl \
	plugins/kernels/dialect/cuda.cl \
	plugins/kernels/dialect/dtypes.cl \
	plugins/kernels/dialect/functions.cl \
	plugins/kernels/dialect/integer_functions.cl \
	plugins/kernels/dialect/lanes.cl \
	plugins/kernels/dialect/opencl.cl \
	plugins/kernels/dialect/operand.cl \
	plugins/kernels/dialect/real_functions.cl \
	plugins/kernels/dispatch.c \
	plugins/kernels/internal.h \
	plugins/kernels/kernels.h \
	plugins/kernels/programs.c \
	plugins/kernels/recipe.c \
	plugins/kernels/recipe.h \
	plugins/kernels/run.c \
	plugins/kernels/set.c \
	plugins/kernels/source.c \
	plugins/kernels/vendor.c

include plugins/kernels/elementwise/local.mk
include plugins/kernels/product/local.mk
include plugins/kernels/order/local.mk
include plugins/kernels/network/local.mk
include plugins/kernels/sequence/local.mk

noinst_LTLIBRARIES += plugins/kernels/libkernels.la
plugins_kernels_libkernels_la_SOURCES = $(KERNELS_SOURCES)
plugins_kernels_libkernels_la_CPPFLAGS = $(KERNELS_CPPFLAGS)
plugins_kernels_libkernels_la_LIBADD = -lm

# What libkernels.la needs of libprim.la, for those that do not link that.
noinst_LTLIBRARIES += plugins/kernels/libwork_group.la
plugins_kernels_libwork_group_la_SOURCES = plugins/opencl/prim/work_group.cl
