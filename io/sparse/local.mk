# Files of sparse tensors.
pkginclude_HEADERS += io/include/singa/nonzeros.h
io_libsinga_io_la_SOURCES += \
	io/sparse/blocks.c \
	io/sparse/blocks.h \
	io/sparse/dense.c \
	io/sparse/digits.c \
	io/sparse/digits.h \
	io/sparse/form.h \
	io/sparse/header.c \
	io/sparse/lines.c \
	io/sparse/ranks.c \
	io/sparse/read.c \
	io/sparse/reading.h \
	io/sparse/relay.c \
	io/sparse/relay.h \
	io/sparse/store.c \
	io/sparse/table.c \
	io/sparse/text.c \
	io/sparse/write.c
