IMAGE_TESTS = tests/image/files tests/image/transform
check_PROGRAMS += $(IMAGE_TESTS)
TESTS += $(IMAGE_TESTS)

check_LTLIBRARIES += tests/image/libplanes.la
tests_image_libplanes_la_SOURCES = tests/image/planes.c tests/image/planes.h

tests_image_transform_LDADD = tests/image/libplanes.la $(IO_TEST_LINKS)

tests_image_files_SOURCES =
if HAVE_JPEG
if HAVE_PNG
tests_image_files_SOURCES += \
	tests/image/cached.c \
	tests/image/codecs.c \
	tests/image/folder.c \
	tests/image/writers.c \
	tests/image/writers.h
else
tests_image_files_SOURCES += tests/image/absent.c
endif
else
tests_image_files_SOURCES += tests/image/absent.c
endif
tests_image_files_CPPFLAGS = $(IO_INCLUDES) $(JPEG_CFLAGS) $(ZLIB_CFLAGS)
tests_image_files_LDADD = tests/image/libplanes.la $(IO_TEST_LINKS) $(JPEG_LIBS)
