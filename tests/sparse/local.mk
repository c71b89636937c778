# Files of sparse tensors. command.sh also launches the program on several ranks.
check_PROGRAMS += tests/sparse/files
TESTS += tests/sparse/files tests/sparse/command.sh
EXTRA_DIST += tests/sparse/command.sh
tests_sparse_files_SOURCES = \
	tests/sparse/forms.c \
	tests/sparse/main.c \
	tests/sparse/random.c \
	tests/sparse/sparse.h \
	tests/sparse/writing.c
tests_sparse_files_CPPFLAGS = $(AM_CPPFLAGS) $(ZLIB_CFLAGS)
tests_sparse_files_LDADD = $(IO_TEST_LINKS) $(ZLIB_LIBS) -lm
