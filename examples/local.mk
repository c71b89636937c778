check_PROGRAMS += examples/fashion
examples_fashion_LDFLAGS = $(TEST_LINK_FLAGS)
examples_fashion_LDADD = model/libsinga-model.la io/libsinga-io.la libsinga-core/libsinga-core.la
