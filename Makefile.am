# One non-recursive build. Each folder's local.mk adds its part.
ACLOCAL_AMFLAGS = -I m4

# Includes run one way (cli, model, io, core), so each part sees only the headers below it.
CORE_INCLUDES = -D_GNU_SOURCE -I$(srcdir)/libsinga-core/include
IO_INCLUDES = $(CORE_INCLUDES) -I$(srcdir)/io/include
MODEL_INCLUDES = $(IO_INCLUDES) -I$(srcdir)/model/include

AM_CPPFLAGS = $(MODEL_INCLUDES)
AM_CFLAGS = -std=c11 -fvisibility=hidden $(WARNING_CFLAGS)
LIBRARY_LINK_FLAGS = -version-info $(LIBRARY_VERSION) -no-undefined

# Unloading a plugin that brought in an OpenMP runtime crashes, hence nodelete.
plugindir = $(libdir)/singa
PLUGIN_LINK_FLAGS = -module -avoid-version -shared -Wl,-z,nodelete

bin_PROGRAMS =
check_LTLIBRARIES =
check_PROGRAMS =
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
pkginclude_HEADERS =
plugin_LTLIBRARIES =
CLEANFILES =
EXTRA_DIST = LICENSE
EXTRA_PROGRAMS =
TESTS =

include libsinga-core/local.mk
include plugins/cpu/local.mk
include io/local.mk
include model/local.mk
include cli/local.mk
include pkgconfig/local.mk
include examples/local.mk
include bench/local.mk
include tests/local.mk
