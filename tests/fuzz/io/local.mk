# The targets for libsinga-io, some of which need its private headers.
check_LTLIBRARIES += tests/fuzz/io/libtargets.la
tests_fuzz_io_libtargets_la_SOURCES = \
	tests/fuzz/io/arrays.c \
	tests/fuzz/io/csv.c \
	tests/fuzz/io/datasets.c \
	tests/fuzz/io/images.c \
	tests/fuzz/io/lmdb.c \
	tests/fuzz/io/pool.c \
	tests/fuzz/io/readers.c \
	tests/fuzz/io/readers.h \
	tests/fuzz/io/records.c \
	tests/fuzz/io/small_pages.h \
	tests/fuzz/io/sparse.c \
	tests/fuzz/io/transforms.c \
	tests/fuzz/io/wire.c
tests_fuzz_io_libtargets_la_CPPFLAGS = $(IO_INCLUDES) -I$(srcdir)/io \
	$(ZLIB_CFLAGS) $(JPEG_CFLAGS) $(LMDB_CFLAGS) $(XXHASH_CFLAGS)
tests_fuzz_io_libtargets_la_LIBADD = $(JPEG_LIBS) $(LMDB_LIBS) $(XXHASH_LIBS)

if HAVE_JPEG
if HAVE_PNG
tests_fuzz_io_libtargets_la_SOURCES += tests/image/writers.c
tests_fuzz_io_libtargets_la_LIBADD += tests/image/libplanes.la
endif
endif
