# `make bench-prim PRIM_BENCH_FLAGS='1000000 9 scan'`; see docs/primitives.md.
PRIM_BENCH_FLAGS =

.PHONY: bench-prim
if OPENCL
EXTRA_PROGRAMS += bench/prim
bench_prim_SOURCES = bench/measure.h bench/prim.c bench/prim_peer.cpp bench/prim_peer.h
bench_prim_CPPFLAGS = $(PRIM_INCLUDES)
bench_prim_LDADD = plugins/opencl/prim/libsinga-prim.la $(OPENCL_LIBS)

bench-prim:
	@if echo '#include <boost/compute/version.hpp>' | \
		$(CXX) $(CPPFLAGS) -x c++ -E - >/dev/null 2>&1; then \
		$(MAKE) $(AM_MAKEFLAGS) bench/prim$(EXEEXT) && bench/prim$(EXEEXT) $(PRIM_BENCH_FLAGS); \
	else \
		echo "The primitives are not timed: their peer is missing (on Debian, libboost-dev)."; \
	fi
else
bench-prim:
	@echo "The primitives are not timed: this build has no OpenCL."
endif
