check_PROGRAMS += tests/fibres/engine
TESTS += tests/fibres/engine
tests_fibres_engine_SOURCES = tests/fibres/engine.c tests/fibres/op.c tests/fibres/sample.c \
	tests/fibres/sample.h tests/fibres/tuning.c
tests_fibres_engine_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/model -I$(srcdir)/tests/support
tests_fibres_engine_LDADD = tests/support/libtap.la $(FIBRES_LIBS)
