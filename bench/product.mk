# `make bench-product PRODUCT_BENCH_FLAGS='9 512 512 512'`; see docs/opencl.md.
PRODUCT_BENCH_FLAGS =

.PHONY: bench-product
if OPENCL
EXTRA_PROGRAMS += bench/product
bench_product_SOURCES = bench/measure.h bench/product.c
bench_product_CPPFLAGS = $(CORE_INCLUDES) $(PRIM_INCLUDES)
bench_product_LDADD = libsinga-core/libsinga-core.la plugins/opencl/prim/libsinga-prim.la \
	-lclblast $(OPENCL_LIBS)

bench-product: all
	@if echo '#include <clblast_c.h>' | \
		$(CC) $(CPPFLAGS) $(OPENCL_CFLAGS) -x c -E - >/dev/null 2>&1; then \
		$(MAKE) $(AM_MAKEFLAGS) bench/product$(EXEEXT) && \
			bench/product$(EXEEXT) $(PRODUCT_BENCH_FLAGS); \
	else \
		echo "The product is not timed: its peer is missing (on Debian, libclblast-dev)."; \
	fi
else
bench-product:
	@echo "The product is not timed: this build has no OpenCL."
endif
