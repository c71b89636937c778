# The pool of named tensors.
pkginclude_HEADERS += io/include/singa/pool.h

if HAVE_POOL
io_libsinga_io_la_SOURCES += \
	io/pool/batch.c \
	io/pool/batch.h \
	io/pool/creation.c \
	io/pool/eviction.c \
	io/pool/heat.c \
	io/pool/heat.h \
	io/pool/index.c \
	io/pool/index.h \
	io/pool/links.c \
	io/pool/persistent.c \
	io/pool/placement.c \
	io/pool/placement.h \
	io/pool/pool.c \
	io/pool/pool.h \
	io/pool/reading.c \
	io/pool/reading.h \
	io/pool/survey.c \
	io/pool/tiers.c \
	io/pool/tiers.h
# libpmem2 is loaded when a pool needs it, and not linked.
io_libsinga_io_la_CPPFLAGS += $(XXHASH_CFLAGS) $(PMEM2_CFLAGS)
io_libsinga_io_la_LIBADD += $(XXHASH_LIBS)
else
io_libsinga_io_la_SOURCES += io/pool/absent.c
endif
