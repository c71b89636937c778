# The sparse engine. Its tests and its benchmark reach inside, so they link this archive too.
noinst_LTLIBRARIES += model/decomp/fibres/libfibres.la
model_decomp_fibres_libfibres_la_SOURCES = \
	model/decomp/fibres/anneal.c \
	model/decomp/fibres/cache.c \
	model/decomp/fibres/census.c \
	model/decomp/fibres/cost.c \
	model/decomp/fibres/engine.h \
	model/decomp/fibres/fibres.c \
	model/decomp/fibres/fibres.h \
	model/decomp/fibres/host.c \
	model/decomp/fibres/host.h \
	model/decomp/fibres/layout.c \
	model/decomp/fibres/layout.h \
	model/decomp/fibres/sort.c \
	model/decomp/fibres/sort.h \
	model/decomp/fibres/source.c \
	model/decomp/fibres/source.h \
	model/decomp/fibres/space.c \
	model/decomp/fibres/stopwatch.c \
	model/decomp/fibres/tensors.c \
	model/decomp/fibres/tune.c \
	model/decomp/fibres/tune.h
model_decomp_fibres_libfibres_la_CPPFLAGS = $(model_libsinga_model_la_CPPFLAGS)
model_libsinga_model_la_LIBADD += model/decomp/fibres/libfibres.la
FIBRES_LIBS = model/decomp/fibres/libfibres.la io/json/libjson.la io/libsinga-io.la \
	libsinga-core/libsinga-core.la $(JANSSON_LIBS) -lm

EXTRA_DIST += docs/mttkrp.md
