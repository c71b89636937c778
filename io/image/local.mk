pkginclude_HEADERS += io/include/singa/image.h

io_libsinga_io_la_SOURCES += \
	io/image/absent.c \
	io/image/codec.c \
	io/image/codec.h \
	io/image/image.c \
	io/image/language.c \
	io/image/picture.c \
	io/image/picture.h \
	io/image/preparation.c \
	io/image/preparation.h \
	io/image/resample.c \
	io/image/resample.h \
	io/image/transform.c \
	io/image/transform.h
if HAVE_JPEG
io_libsinga_io_la_SOURCES += io/image/jpeg.c
endif
if HAVE_PNG
io_libsinga_io_la_SOURCES += io/image/png.c
endif
