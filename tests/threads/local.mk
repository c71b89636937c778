# What threads may share, and the run under ThreadSanitizer.
EXTRA_PROGRAMS += tests/threads/sharing
tests_threads_sharing_SOURCES = tests/threads/sharing.c tests/onnx/message.c
tests_threads_sharing_LDADD = tests/io/libfiles.la tests/model/libfixture.la

# The tests in which the libraries start threads, or are called from several.
THREAD_TESTS = \
	tests/fibres/engine \
	tests/image/files \
	tests/io/loader \
	tests/resume/library \
	tests/sparse/files \
	tests/threads/sharing

# libgomp and the vendors' libraries synchronise in ways that the sanitizer cannot see, so this
# build has none of them. The cpu plugin then runs its slices in turn.
THREAD_CONFIGURATION = --quiet CC='$(CC)' \
	CFLAGS='-Og -g1 -fsanitize=thread' LDFLAGS=-fsanitize=thread \
	--disable-openmp --without-openblas --without-mpi \
	--without-cuda --without-onednn --without-opencl \
	singa_cv_isa_AVX2=no singa_cv_isa_AVX512=no

build-threads/Makefile:
	$(MKDIR_P) $(@D) && cd $(@D) && $(abs_top_srcdir)/configure $(THREAD_CONFIGURATION)

check-threads: build-threads/Makefile
	$(MAKE) $(AM_MAKEFLAGS) -C build-threads $(BUILT_SOURCES)
	$(MAKE) $(AM_MAKEFLAGS) -C build-threads run-thread-tests

run-thread-tests: plugins/singa-cpu.la $(THREAD_TESTS)
	@$(AM_TESTS_ENVIRONMENT) \
	export TSAN_OPTIONS="allocator_may_return_null=1:$$TSAN_OPTIONS"; \
	status=0; \
	for test in $(THREAD_TESTS); do \
		if $$test >$$test.log 2>&1; then \
			echo "PASS: $$test ($$(grep -c '^ok' $$test.log) tests)"; \
		else \
			cat $$test.log; echo "FAIL: $$test"; status=1; \
		fi; \
	done; \
	exit $$status

clean-local: clean-threads
clean-threads:
	rm -rf build-threads

.PHONY: check-threads clean-threads run-thread-tests
