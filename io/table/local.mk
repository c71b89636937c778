# CSV files.
pkginclude_HEADERS += io/include/singa/csv.h
io_libsinga_io_la_SOURCES += \
	io/table/number.c \
	io/table/number.h \
	io/table/write.c
