check_PROGRAMS += tests/cli/json_field tests/cli/make_data
tests_cli_json_field_CPPFLAGS = $(JANSSON_CFLAGS)
tests_cli_json_field_LDADD = $(JANSSON_LIBS)
tests_cli_make_data_LDADD = tests/io/libfiles.la tests/support/libtap.la

CLI_TESTS = \
	tests/cli/export.sh \
	tests/cli/inspect.sh \
	tests/cli/language.sh \
	tests/cli/mismatch.sh \
	tests/cli/models.sh \
	tests/cli/pool.sh \
	tests/cli/run.sh \
	tests/cli/train.sh \
	tests/cli/usage.sh
TESTS += $(CLI_TESTS)
EXTRA_DIST += $(CLI_TESTS) tests/cli/common.sh
