# Record files, Apache SINGA's formats, and the data sets and commands that use them.
check_PROGRAMS += tests/records/records
TESTS += tests/records/records
tests_records_records_SOURCES = \
	tests/records/archives.c \
	tests/records/common.h \
	tests/records/datasets.c \
	tests/records/files.c \
	tests/records/libsvm.c \
	tests/records/lmdb.c \
	tests/records/records.c \
	tests/records/streams.c
tests_records_records_LDADD = $(IO_TEST_LINKS)

TESTS += tests/records/convert.sh
EXTRA_DIST += tests/records/convert.sh
