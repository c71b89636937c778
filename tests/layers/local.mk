LAYERS_TESTS = tests/layers/graphs tests/layers/initializers tests/layers/values
check_PROGRAMS += $(LAYERS_TESTS)
TESTS += $(LAYERS_TESTS)

tests_layers_graphs_SOURCES = tests/layers/graphs.c tests/layers/quotes.h
tests_layers_graphs_LDADD = tests/model/libfixture.la
tests_layers_initializers_SOURCES = tests/layers/initializers.c tests/layers/quotes.h
tests_layers_initializers_LDADD = tests/model/libfixture.la
tests_layers_values_SOURCES = \
	tests/layers/quotes.h \
	tests/layers/reference.c \
	tests/layers/reference.h \
	tests/layers/values.c
tests_layers_values_LDADD = tests/ops/libsupport.la model/libsinga-model.la
