check_PROGRAMS += tests/limits/refusals
TESTS += tests/limits/refusals
tests_limits_refusals_SOURCES = \
	tests/limits/capped.c \
	tests/limits/capped.h \
	tests/limits/data.c \
	tests/limits/models.c \
	tests/onnx/message.c
tests_limits_refusals_CPPFLAGS = $(AM_CPPFLAGS) $(ZLIB_CFLAGS)
tests_limits_refusals_LDADD = tests/io/libfiles.la tests/model/libfixture.la $(ZLIB_LIBS)
