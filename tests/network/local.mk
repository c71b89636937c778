check_PROGRAMS += tests/network/kernels
tests_network_kernels_SOURCES = tests/network/batch_norm.c tests/network/harness.c \
	tests/network/harness.h tests/network/optimizer.c tests/network/pool.c \
	tests/network/sequence.c tests/network/softmax.c
tests_network_kernels_LDADD = tests/ops/libsupport.la
TESTS += tests/network/variants.sh
EXTRA_DIST += tests/network/variants.sh
