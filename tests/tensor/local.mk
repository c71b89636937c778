TENSOR_TESTS = \
	tests/tensor/arrange \
	tests/tensor/composition \
	tests/tensor/distributions \
	tests/tensor/dlpack \
	tests/tensor/einsum \
	tests/tensor/elementwise \
	tests/tensor/network \
	tests/tensor/sparse \
	tests/tensor/statistics \
	tests/tensor/to_string
check_PROGRAMS += $(TENSOR_TESTS)
TESTS += $(TENSOR_TESTS)
EXTRA_DIST += tests/tensor/common.h

TENSOR_TEST_SUPPORT = tests/ops/libsupport.la model/libsinga-model.la
tests_tensor_arrange_LDADD = $(TENSOR_TEST_SUPPORT)
tests_tensor_composition_SOURCES = tests/tensor/composition.c tests/ops/differences.c
tests_tensor_composition_LDADD = $(TENSOR_TEST_SUPPORT)
tests_tensor_distributions_LDADD = $(TENSOR_TEST_SUPPORT)
tests_tensor_dlpack_LDADD = $(TENSOR_TEST_SUPPORT)
tests_tensor_einsum_LDADD = $(TENSOR_TEST_SUPPORT)
tests_tensor_elementwise_LDADD = $(TENSOR_TEST_SUPPORT)
tests_tensor_network_LDADD = $(TENSOR_TEST_SUPPORT)
tests_tensor_sparse_LDADD = $(TENSOR_TEST_SUPPORT)
tests_tensor_statistics_LDADD = $(TENSOR_TEST_SUPPORT)
tests_tensor_to_string_LDADD = $(TENSOR_TEST_SUPPORT)
