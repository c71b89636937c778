check_PROGRAMS += \
	examples/fashion \
	examples/gan \
	examples/gpt \
	examples/kmeans \
	examples/logistic \
	examples/rbm \
	examples/threads

EXAMPLE_LINKS = model/libsinga-model.la io/libsinga-io.la libsinga-core/libsinga-core.la

examples_fashion_LDADD = $(EXAMPLE_LINKS)
examples_gan_LDADD = $(EXAMPLE_LINKS)
examples_gpt_LDADD = $(EXAMPLE_LINKS)
examples_kmeans_LDADD = $(EXAMPLE_LINKS)
examples_logistic_LDADD = $(EXAMPLE_LINKS)
examples_rbm_LDADD = $(EXAMPLE_LINKS)
examples_threads_LDADD = $(EXAMPLE_LINKS)

# The tutorial's C, block after block, is one program.
check_PROGRAMS += examples/tutorial
nodist_examples_tutorial_SOURCES = examples/tutorial.c
examples_tutorial_LDADD = $(EXAMPLE_LINKS)
CLEANFILES += examples/tutorial.c
examples/tutorial.c: docs/tutorial.md
	$(AM_V_GEN)$(MKDIR_P) examples && \
	$(AWK) '/^```/ { inside = $$0 == "```c"; next } inside' $< >$@.new && mv $@.new $@

check_PROGRAMS += tests/examples/read_net
tests_examples_read_net_LDADD = $(EXAMPLE_LINKS)

EXAMPLE_TESTS = tests/examples/blocks.sh tests/examples/docs.sh tests/examples/examples.sh \
	tests/examples/links.sh
TESTS += $(EXAMPLE_TESTS)
EXTRA_DIST += $(EXAMPLE_TESTS) tests/examples/context

# tests/install/install.sh builds this one, against an install.
EXTRA_DIST += examples/cmake/CMakeLists.txt examples/cmake/fit_line.c
