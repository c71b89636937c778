# CSV files.
pkginclude_HEADERS += io/include/singa/csv.h
io_libsinga_io_la_SOURCES += \
	io/datasets/csv.c \
	io/table/cell.c \
	io/table/cell.h \
	io/table/decoder.c \
	io/table/decoder.h \
	io/table/dialect.c \
	io/table/dialect.h \
	io/table/dictionary.c \
	io/table/dictionary.h \
	io/table/fields.c \
	io/table/fields.h \
	io/table/layout.c \
	io/table/learn.c \
	io/table/load.c \
	io/table/load.h \
	io/table/loading.h \
	io/table/matrix.c \
	io/table/number.c \
	io/table/number.h \
	io/table/preparation.c \
	io/table/report.c \
	io/table/schema.c \
	io/table/schema.h \
	io/table/span.c \
	io/table/span.h \
	io/table/survey.c \
	io/table/table.c \
	io/table/table.h \
	io/table/unicode.c \
	io/table/write.c
