# `make bench-images PYTHON=/path/to/python IMAGES_BENCH_FLAGS='--rounds 9'`; see docs/images.md.
IMAGES_BENCH_FLAGS =

EXTRA_PROGRAMS += bench/images
bench_images_SOURCES = bench/images.c
bench_images_LDADD = io/libsinga-io.la libsinga-core/libsinga-core.la
EXTRA_DIST += bench/images.py

.PHONY: bench-images
if HAVE_JPEG
bench-images: all bench/images$(EXEEXT)
	@if $(PYTHON) -c 'import torchvision' 2>/dev/null; then \
		$(PYTHON) -B $(srcdir)/bench/images.py bench/images$(EXEEXT) $(IMAGES_BENCH_FLAGS); \
	else \
		echo "Images are not timed: $(PYTHON) cannot import torchvision (set PYTHON=PATH)."; \
	fi
else
bench-images:
	@echo "Images are not timed: this build has no JPEG."
endif
