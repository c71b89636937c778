ONNX_TESTS = tests/onnx/suite
check_PROGRAMS += $(ONNX_TESTS)
TESTS += $(ONNX_TESTS)

tests_onnx_suite_LDADD = tests/io/libfiles.la tests/support/libtap.la model/libsinga-model.la \
	io/libsinga-io.la libsinga-core/libsinga-core.la
tests_onnx_suite_LDFLAGS = $(TEST_LINK_FLAGS)
