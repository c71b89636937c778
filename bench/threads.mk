# `make bench-threads PYTHON=/path/to/python THREADS_FLAGS='--workloads gpt'`
THREADS_FLAGS =

EXTRA_PROGRAMS += bench/ideal_team.so
bench_ideal_team_so_SOURCES = bench/ideal_team.c
bench_ideal_team_so_CFLAGS = $(AM_CFLAGS) -fPIC
bench_ideal_team_so_LDFLAGS = -Xcompiler -shared
EXTRA_DIST += bench/threads.py

.PHONY: bench-threads
bench-threads: all bench/ideal_team.so$(EXEEXT)
	@$(PYTHON) -B $(srcdir)/bench/threads.py --build $(builddir) $(THREADS_FLAGS)
