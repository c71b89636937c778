check_LTLIBRARIES += tests/io/libfiles.la
tests_io_libfiles_la_SOURCES = tests/io/files.c tests/io/files.h
tests_io_libfiles_la_CPPFLAGS = $(CORE_INCLUDES) $(ZLIB_CFLAGS)
tests_io_libfiles_la_LIBADD = $(ZLIB_LIBS)

IO_TESTS = \
	tests/io/archive \
	tests/io/damage \
	tests/io/dataset \
	tests/io/json \
	tests/io/loader \
	tests/io/output \
	tests/io/save \
	tests/io/streaming \
	tests/io/text
check_PROGRAMS += $(IO_TESTS)
TESTS += $(IO_TESTS)

IO_TEST_LINKS = \
	tests/io/libfiles.la tests/support/libtap.la io/libsinga-io.la libsinga-core/libsinga-core.la

tests_io_archive_LDADD = $(IO_TEST_LINKS)
tests_io_damage_LDADD = $(IO_TEST_LINKS)
tests_io_dataset_LDADD = $(IO_TEST_LINKS)
tests_io_json_CPPFLAGS = $(CORE_INCLUDES) $(JANSSON_CFLAGS)
tests_io_json_LDADD = io/json/libjson.la $(IO_TEST_LINKS) $(JANSSON_LIBS)
tests_io_loader_LDADD = $(IO_TEST_LINKS)
tests_io_output_LDADD = $(IO_TEST_LINKS)
tests_io_save_LDADD = $(IO_TEST_LINKS)
tests_io_streaming_LDADD = $(IO_TEST_LINKS)
tests_io_text_LDADD = $(IO_TEST_LINKS)
