TESTS += tests/install/headers.sh tests/install/install.sh tests/install/rules.sh \
	tests/install/bootstrap.sh tests/install/manual.sh
EXTRA_DIST += tests/install/headers.sh tests/install/install.sh tests/install/rules.sh \
	tests/install/bootstrap.sh tests/install/manual.sh tests/install/client.c \
	tests/install/core_client.c

AM_TESTS_ENVIRONMENT += \
	export BUILD_CC='$(CC)' BUILD_CXX='$(CXX)' BUILD_FLAGS='$(CFLAGS) $(LDFLAGS)' \
		BIN_DIR='$(bindir)' LIB_DIR='$(libdir)' INCLUDE_DIR='$(includedir)' \
		PKGCONFIG_DIR='$(pkgconfigdir)' DOC_DIR='$(docdir)' MAN_DIR='$(mandir)' \
		COMPLETION_DIR='$(completiondir)';

# Installing makes libtool relink the libraries in place, so no other test may be running.
tests/install/install.log: | $(filter-out tests/install/install.log,$(TEST_LOGS))
