# Tests of checkpoints.
check_PROGRAMS += tests/resume/library
tests_resume_library_SOURCES = \
	tests/resume/background.c \
	tests/resume/best.c \
	tests/resume/bits.c \
	tests/resume/damage.c \
	tests/resume/run.c \
	tests/resume/run.h \
	tests/resume/upgrades.c
tests_resume_library_CPPFLAGS = $(MODEL_INCLUDES) $(ZLIB_CFLAGS)
tests_resume_library_LDADD = tests/model/libfixture.la tests/io/libfiles.la $(ZLIB_LIBS)

RESUME_TESTS = \
	tests/resume/command.sh \
	tests/resume/data_error.sh \
	tests/resume/kills.sh \
	tests/resume/pool_kills.sh
TESTS += tests/resume/library $(RESUME_TESTS)
EXTRA_DIST += $(RESUME_TESTS)
