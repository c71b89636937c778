check_LTLIBRARIES += tests/model/libfixture.la
tests_model_libfixture_la_SOURCES = tests/model/fixture.c tests/model/fixture.h
tests_model_libfixture_la_LIBADD = tests/support/libtap.la model/libsinga-model.la \
	io/libsinga-io.la libsinga-core/libsinga-core.la

MODEL_TESTS = \
	tests/model/batches \
	tests/model/description \
	tests/model/files \
	tests/model/layers \
	tests/model/losses \
	tests/model/metrics \
	tests/model/module \
	tests/model/optim \
	tests/model/precision \
	tests/model/scores \
	tests/model/stale \
	tests/model/trainer
check_PROGRAMS += $(MODEL_TESTS)
TESTS += $(MODEL_TESTS) tests/model/example.sh
EXTRA_DIST += tests/model/example.sh

tests_model_batches_LDADD = tests/model/libfixture.la
tests_model_description_LDADD = tests/model/libfixture.la
tests_model_files_LDADD = tests/model/libfixture.la
tests_model_layers_LDADD = tests/model/libfixture.la
tests_model_losses_SOURCES = tests/model/losses.c $(DIFFERENCES)
tests_model_losses_LDADD = tests/ops/libsupport.la model/libsinga-model.la
tests_model_metrics_LDADD = tests/model/libfixture.la
tests_model_module_LDADD = tests/model/libfixture.la
tests_model_optim_LDADD = tests/model/libfixture.la
tests_model_precision_LDADD = tests/model/libfixture.la
tests_model_scores_LDADD = tests/model/libfixture.la
tests_model_stale_LDADD = tests/model/libfixture.la
tests_model_trainer_LDADD = tests/model/libfixture.la
