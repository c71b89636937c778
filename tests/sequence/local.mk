check_LTLIBRARIES += tests/sequence/libreference.la
tests_sequence_libreference_la_SOURCES = tests/sequence/reference.c tests/sequence/reference.h
tests_sequence_libreference_la_LIBADD = tests/ops/libsupport.la model/libsinga-model.la \
	io/libsinga-io.la libsinga-core/libsinga-core.la

SEQUENCE_TESTS = \
	tests/sequence/attention \
	tests/sequence/decoder \
	tests/sequence/embedding \
	tests/sequence/rnn \
	tests/sequence/sampling \
	tests/sequence/training \
	tests/sequence/zoo
check_PROGRAMS += $(SEQUENCE_TESTS)
TESTS += $(SEQUENCE_TESTS)

tests_sequence_attention_LDADD = tests/sequence/libreference.la
tests_sequence_decoder_LDADD = tests/model/libfixture.la
tests_sequence_embedding_LDADD = tests/sequence/libreference.la
tests_sequence_rnn_LDADD = tests/sequence/libreference.la
tests_sequence_sampling_LDADD = tests/model/libfixture.la
tests_sequence_training_LDADD = tests/model/libfixture.la
tests_sequence_training_LDFLAGS = $(TEST_LINK_FLAGS) -pthread
tests_sequence_zoo_LDADD = tests/model/libfixture.la
