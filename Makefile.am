# One non-recursive build. Each folder's local.mk adds its part.
ACLOCAL_AMFLAGS = -I m4

# Includes run one way (cli, model, io, core), so each part sees only the headers below it.
CORE_INCLUDES = -D_GNU_SOURCE -I$(srcdir)/libsinga-core/include
IO_INCLUDES = $(CORE_INCLUDES) -I$(srcdir)/io/include
MODEL_INCLUDES = $(IO_INCLUDES) -I$(srcdir)/model/include

AM_CPPFLAGS = $(MODEL_INCLUDES)
AM_CFLAGS = -std=c11 -fvisibility=hidden $(WARNING_CFLAGS)

# Installed files find each other by relative paths, so that an install can be moved.
relative_path = $(shell realpath --canonicalize-missing --no-symlinks --relative-to='$1' '$2')
LIBRARY_LINK_FLAGS = -version-info $(LIBRARY_VERSION) -no-undefined -Wl,-rpath,'$$ORIGIN'
PROGRAM_LINK_FLAGS = -Wl,-rpath,'$$ORIGIN/$(call relative_path,$(bindir),$(libdir))'

# Unloading a plugin that brought in an OpenMP runtime crashes, hence nodelete.
plugindir = $(libdir)/singa
PLUGIN_LINK_FLAGS = -module -avoid-version -shared -Wl,-z,nodelete

bin_PROGRAMS =
BUILT_SOURCES =
check_LTLIBRARIES =
check_PROGRAMS =
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
pkginclude_HEADERS =
plugin_LTLIBRARIES =
CLEANFILES = $(EXTRA_PROGRAMS)
EXTRA_DIST = LICENSE bootstrap docs
EXTRA_PROGRAMS =
TESTS =

EXTRA_DIST += build-aux/compile.sh
if ONLY_SHARED
%.lo: LIBTOOL = $(SHELL) $(srcdir)/build-aux/compile.sh
endif

manualdir = $(docdir)/docs
manual_DATA = $(wildcard $(srcdir)/docs/*.md)

%.pb-c.c %.pb-c.h: %.proto
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(PROTOC_C) --proto_path=$(<D) --c_out=$(@D) $<

include libsinga-core/local.mk
include plugins/common/local.mk
include plugins/cpu/local.mk
include plugins/onednn/local.mk
include plugins/kernels/local.mk
include plugins/opencl/prim/local.mk
include plugins/opencl/local.mk
include plugins/cuda/local.mk
include io/local.mk
include model/local.mk
include cli/local.mk
include pkgconfig/local.mk
include debian/local.mk
include examples/local.mk
include bench/local.mk
include tests/local.mk

# libtool's .la files hold absolute paths, and nothing needs them. Without them, libtool cannot
# uninstall the libraries either.
install-exec-hook:
	cd '$(DESTDIR)$(libdir)' && rm -f $(notdir $(lib_LTLIBRARIES))

install-data-hook:
	cd '$(DESTDIR)$(plugindir)' && rm -f $(notdir $(plugin_LTLIBRARIES))

uninstall-local:
	rm -f $(patsubst %.la,'$(DESTDIR)$(libdir)'/%.so*,$(notdir $(lib_LTLIBRARIES)))
	rm -f $(patsubst %.la,'$(DESTDIR)$(plugindir)'/%.so,$(notdir $(plugin_LTLIBRARIES)))

# Everything that can be compiled. The linter reads each file's flags from this.
everything: all-am $(check_LTLIBRARIES) $(check_PROGRAMS) $(EXTRA_PROGRAMS)

lint: $(BUILT_SOURCES)
	$(srcdir)/.ci/lint

format:
	$(srcdir)/.ci/lint format

.PHONY: everything format lint
