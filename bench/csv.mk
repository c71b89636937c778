# `make bench-csv CSV_BENCH_FLAGS='pixels --megabytes 200'`; see docs/csv.md.
CSV_BENCH_FLAGS =

EXTRA_PROGRAMS += bench/csv
bench_csv_SOURCES = bench/csv.c
bench_csv_LDADD = io/libsinga-io.la libsinga-core/libsinga-core.la
EXTRA_DIST += bench/csv_peer.py

.PHONY: bench-csv
bench-csv: bench/csv$(EXEEXT)
	@if $(PYTHON) -c 'import pandas' 2>/dev/null; then \
		$(PYTHON) -B $(srcdir)/bench/csv_peer.py bench/csv$(EXEEXT) $(CSV_BENCH_FLAGS); \
	else \
		echo "CSV is not timed: its peer is missing (name a Python with pandas in PYTHON)."; \
	fi
