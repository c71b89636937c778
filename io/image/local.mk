pkginclude_HEADERS += io/include/singa/image.h

io_libsinga_io_la_SOURCES += \
	io/datasets/image_folder.c \
	io/image/absent.c \
	io/image/cached.c \
	io/image/cached.h \
	io/image/codec.c \
	io/image/codec.h \
	io/image/files.c \
	io/image/files.h \
	io/image/image.c \
	io/image/language.c \
	io/image/picture.c \
	io/image/picture.h \
	io/image/preparation.c \
	io/image/preparation.h \
	io/image/recipe.c \
	io/image/recipe.h \
	io/image/resample.c \
	io/image/resample.h \
	io/image/source.c \
	io/image/source.h \
	io/image/survey.c \
	io/image/survey.h \
	io/image/transform.c \
	io/image/transform.h
if HAVE_JPEG
io_libsinga_io_la_SOURCES += io/image/jpeg.c
endif
if HAVE_PNG
io_libsinga_io_la_SOURCES += io/image/png.c
endif
