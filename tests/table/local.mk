# The parser is not exported, so the test has its own copy of the object.
check_PROGRAMS += tests/table/csv
TESTS += tests/table/csv
tests_table_csv_SOURCES = \
	io/table/number.c \
	tests/table/forms.c \
	tests/table/learning.c \
	tests/table/numbers.c \
	tests/table/random.c \
	tests/table/tables.c \
	tests/table/tables.h
tests_table_csv_CPPFLAGS = $(AM_CPPFLAGS)
tests_table_csv_LDADD = $(IO_TEST_LINKS) -lm

TESTS += tests/table/command.sh
EXTRA_DIST += tests/table/command.sh
