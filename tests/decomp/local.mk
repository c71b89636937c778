# CP decomposition. command.sh also launches the program on several ranks.
check_PROGRAMS += tests/decomp/library
tests_decomp_library_SOURCES = \
	tests/decomp/cases.c \
	tests/decomp/plain.c \
	tests/decomp/plain.h \
	tests/decomp/ranks.c \
	tests/decomp/sweeps.c
tests_decomp_library_LDADD = tests/support/libtap.la model/libsinga-model.la io/libsinga-io.la \
	libsinga-core/libsinga-core.la -lm

TESTS += tests/decomp/library tests/decomp/command.sh tests/decomp/pooled.sh
EXTRA_DIST += tests/decomp/command.sh tests/decomp/pooled.sh
