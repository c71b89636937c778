check_PROGRAMS += tests/common/json
TESTS += tests/common/json
tests_common_json_CPPFLAGS = $(CORE_INCLUDES) $(JANSSON_CFLAGS)
tests_common_json_LDADD = common/libcommon.la tests/support/libtap.la \
	libsinga-core/libsinga-core.la $(JANSSON_LIBS)
