# Record files, and the messages that Apache SINGA keeps in them.
pkginclude_HEADERS += io/include/singa/records.h
io_libsinga_io_la_SOURCES += \
	io/archives/zip_writer.c \
	io/archives/zip_writer.h \
	io/datasets/cifar.c \
	io/datasets/libsvm.c \
	io/datasets/records.c \
	io/folder.c \
	io/folder.h \
	io/output.h \
	io/records/append.c \
	io/records/channel.c \
	io/records/channel.h \
	io/records/libsvm.c \
	io/records/libsvm.h \
	io/records/lines.c \
	io/records/lmdb_file.h \
	io/records/lmdb_layout.h \
	io/records/lmdb_reader.c \
	io/records/reader.c \
	io/records/reader.h \
	io/records/record_file.c \
	io/records/record_file.h \
	io/records/writer.c \
	io/records/writer.h \
	io/saving/arrays.c \
	io/saving/images.c \
	io/saving/saving.c \
	io/saving/saving.h

if HAVE_LMDB
io_libsinga_io_la_SOURCES += io/records/lmdb_pages.c io/records/lmdb_writer.c
else
io_libsinga_io_la_SOURCES += io/records/lmdb_absent.c
endif

EXTRA_DIST += io/records/messages.proto
if HAVE_PROTOBUF
RECORD_MESSAGES = io/records/messages.pb-c.c io/records/messages.pb-c.h
BUILT_SOURCES += $(RECORD_MESSAGES)
CLEANFILES += $(RECORD_MESSAGES)
nodist_io_libsinga_io_la_SOURCES = $(RECORD_MESSAGES)
io_libsinga_io_la_SOURCES += io/archives/snapshot.c io/records/image_record.c
# The generated code asserts, and the library must never abort.
io_libsinga_io_la_CPPFLAGS += -I$(builddir)/io/records -DNDEBUG
io/archives/libsinga_io_la-snapshot.lo io/records/libsinga_io_la-image_record.lo: \
	io/records/messages.pb-c.h
else
io_libsinga_io_la_SOURCES += io/records/messages_absent.c
endif
