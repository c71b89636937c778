# The cpu plugin. Its folders add to these variables.
# CPU_SOURCES are compiled once, and CPU_ISA_SOURCES once for each instruction set.
CPU_SOURCES = plugins/cpu/avx.h plugins/cpu/cpu.h plugins/cpu/parallel.c \
	plugins/cpu/plugin.c plugins/cpu/simd.h plugins/cpu/vector_math.h
CPU_ISA_SOURCES =
CPU_CPPFLAGS = $(CORE_INCLUDES) -I$(srcdir)/plugins/cpu
# Only an explicit multiply-add may fuse, so that results do not depend on the optimizer.
CPU_CFLAGS = $(AM_CFLAGS) $(OPENMP_CFLAGS) -ffp-contract=off -fno-math-errno
CPU_LDFLAGS = $(PLUGIN_LINK_FLAGS)
CPU_LIBS = -lm

include plugins/cpu/base/local.mk
include plugins/cpu/product/local.mk
include plugins/cpu/network/local.mk
include plugins/cpu/sequence/local.mk

plugin_LTLIBRARIES += plugins/singa-cpu.la
plugins_singa_cpu_la_SOURCES = plugins/cpu/isa.c
plugins_singa_cpu_la_CPPFLAGS = $(CPU_CPPFLAGS)
plugins_singa_cpu_la_CFLAGS = $(CPU_CFLAGS)
plugins_singa_cpu_la_LDFLAGS = $(CPU_LDFLAGS)
plugins_singa_cpu_la_LIBADD = $(CPU_PARTS) $(CPU_LIBS)

CPU_PARTS = plugins/cpu/libcommon.la plugins/cpu/libbaseline.la
noinst_LTLIBRARIES += $(CPU_PARTS)

plugins_cpu_libcommon_la_SOURCES = $(CPU_SOURCES)
plugins_cpu_libcommon_la_CPPFLAGS = $(CPU_CPPFLAGS)
plugins_cpu_libcommon_la_CFLAGS = $(CPU_CFLAGS)

plugins_cpu_libbaseline_la_SOURCES = $(CPU_ISA_SOURCES)
plugins_cpu_libbaseline_la_CPPFLAGS = $(CPU_CPPFLAGS)
plugins_cpu_libbaseline_la_CFLAGS = $(CPU_CFLAGS)

if CPU_AVX2
CPU_PARTS += plugins/cpu/libavx2.la
plugins_cpu_libavx2_la_SOURCES = $(CPU_ISA_SOURCES)
plugins_cpu_libavx2_la_CPPFLAGS = $(CPU_CPPFLAGS) -DISA_AVX2
plugins_cpu_libavx2_la_CFLAGS = $(CPU_CFLAGS) $(CPU_AVX2_CFLAGS)
endif

if CPU_AVX512
CPU_PARTS += plugins/cpu/libavx512.la
plugins_cpu_libavx512_la_SOURCES = $(CPU_ISA_SOURCES)
plugins_cpu_libavx512_la_CPPFLAGS = $(CPU_CPPFLAGS) -DISA_AVX512
plugins_cpu_libavx512_la_CFLAGS = $(CPU_CFLAGS) $(CPU_AVX512_CFLAGS)
endif

# For the tests: the same plugin with AVX-512's 16 lanes in generic vectors, which run anywhere.
# With -rpath, libtool makes a shared object even of a library that is never installed.
# It takes long to compile, so a quick run does without it.
EXTRA_LTLIBRARIES = plugins/generic16/singa-cpu.la
CLEANFILES += $(EXTRA_LTLIBRARIES)
check_DATA = $(if $(filter quick,$(TEST_DEPTH)),,$(EXTRA_LTLIBRARIES))
plugins_generic16_singa_cpu_la_SOURCES = plugins/cpu/isa.c $(CPU_ISA_SOURCES)
plugins_generic16_singa_cpu_la_CPPFLAGS = $(CPU_CPPFLAGS) -DISA_GENERIC16
plugins_generic16_singa_cpu_la_CFLAGS = $(CPU_CFLAGS) -Wno-psabi
plugins_generic16_singa_cpu_la_LDFLAGS = $(CPU_LDFLAGS) -rpath $(plugindir)
plugins_generic16_singa_cpu_la_LIBADD = plugins/cpu/libcommon.la $(CPU_LIBS)
# At -O2, GCC takes seven times as long over vectors that are wider than the processor's.
$(plugins_generic16_singa_cpu_la_OBJECTS): override CFLAGS += -O1
