pkginclude_HEADERS += io/include/singa/data.h io/include/singa/io.h

lib_LTLIBRARIES += io/libsinga-io.la
io_libsinga_io_la_SOURCES = \
	io/archive.c \
	io/archive.h \
	io/archives/idx.c \
	io/archives/npy.c \
	io/archives/npy.h \
	io/archives/npz.c \
	io/archives/safetensors.c \
	io/array.c \
	io/array.h \
	io/cache/cache.c \
	io/cache/cache.h \
	io/cache/hash.h \
	io/cache/names.c \
	io/dataset.c \
	io/dataset.h \
	io/datasets/idx_folder.c \
	io/datasets/npz_pairs.c \
	io/datasets/pairs.c \
	io/datasets/pairs.h \
	io/datasets/text.c \
	io/element.c \
	io/element.h \
	io/loader/loader.c \
	io/loader/order.c \
	io/loader/order.h \
	io/loader/queue.c \
	io/loader/queue.h \
	io/moments.c \
	io/output.c \
	io/random.h \
	io/rows.c \
	io/rows.h \
	io/stream.c \
	io/stream.h \
	io/system_status.h \
	io/thread.h \
	io/validation.c
io_libsinga_io_la_CPPFLAGS = $(IO_INCLUDES) -I$(srcdir)/io \
	$(ZLIB_CFLAGS) $(LIBZIP_CFLAGS) $(JANSSON_CFLAGS) \
	$(JPEG_CFLAGS) $(PNG_CFLAGS) $(LMDB_CFLAGS) $(PROTOBUF_CFLAGS) $(UTF8PROC_CFLAGS)
io_libsinga_io_la_LDFLAGS = $(LIBRARY_LINK_FLAGS)
io_libsinga_io_la_LIBADD = io/json/libjson.la libsinga-core/libsinga-core.la \
	$(ZLIB_LIBS) $(LIBZIP_LIBS) $(JANSSON_LIBS) \
	$(JPEG_LIBS) $(PNG_LIBS) $(LMDB_LIBS) $(PROTOBUF_LIBS) $(UTF8PROC_LIBS) -lm

include io/comm/local.mk
include io/image/local.mk
include io/json/local.mk
include io/pool/local.mk
include io/records/local.mk
include io/sparse/local.mk
include io/table/local.mk
