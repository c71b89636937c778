check_LTLIBRARIES += tests/ops/libsupport.la
tests_ops_libsupport_la_SOURCES = \
	tests/ops/arrays.c \
	tests/ops/arrays.h \
	tests/ops/elementwise_table.h \
	tests/ops/refusals.h
tests_ops_libsupport_la_LIBADD = cli/libconform.la tests/support/libtap.la
EXTRA_tests_ops_libsupport_la_DEPENDENCIES = plugins/singa-cpu.la

OPS_TESTS = \
	tests/ops/attention \
	tests/ops/autocast \
	tests/ops/axes \
	tests/ops/concat \
	tests/ops/conv_transpose \
	tests/ops/custom_gradient \
	tests/ops/elementwise \
	tests/ops/errors \
	tests/ops/foreign \
	tests/ops/gradients \
	tests/ops/kinks \
	tests/ops/layer_norm \
	tests/ops/network \
	tests/ops/products \
	tests/ops/randomness \
	tests/ops/recurrent \
	tests/ops/size \
	tests/ops/sparse \
	tests/ops/views
check_PROGRAMS += $(OPS_TESTS)
TESTS += $(OPS_TESTS)

tests_ops_axes_LDADD = tests/ops/libsupport.la
tests_ops_elementwise_LDADD = tests/ops/libsupport.la
tests_ops_errors_LDADD = tests/ops/libsupport.la
tests_ops_kinks_LDADD = tests/ops/libsupport.la model/libsinga-model.la
tests_ops_network_LDADD = tests/ops/libsupport.la
tests_ops_products_LDADD = tests/ops/libsupport.la
tests_ops_randomness_LDADD = tests/ops/libsupport.la
tests_ops_views_LDADD = tests/ops/libsupport.la
tests_ops_size_LDADD = tests/ops/libsupport.la

DIFFERENCES = tests/ops/differences.c tests/ops/differences.h
tests_ops_attention_SOURCES = tests/ops/attention.c $(DIFFERENCES)
tests_ops_attention_LDADD = tests/ops/libsupport.la model/libsinga-model.la
tests_ops_autocast_SOURCES = tests/ops/autocast.c $(DIFFERENCES)
tests_ops_autocast_LDADD = tests/ops/libsupport.la model/libsinga-model.la
tests_ops_concat_SOURCES = tests/ops/concat.c $(DIFFERENCES)
tests_ops_concat_LDADD = tests/ops/libsupport.la model/libsinga-model.la
tests_ops_conv_transpose_SOURCES = tests/ops/conv_transpose.c $(DIFFERENCES)
tests_ops_conv_transpose_LDADD = tests/ops/libsupport.la model/libsinga-model.la
tests_ops_custom_gradient_SOURCES = tests/ops/custom_gradient.c $(DIFFERENCES)
tests_ops_custom_gradient_LDADD = tests/ops/libsupport.la model/libsinga-model.la
EXTRA_tests_ops_foreign_DEPENDENCIES = tests/plugins/example/singa-example.la
tests_ops_foreign_CPPFLAGS = $(AM_CPPFLAGS) \
	-DPLUGIN_FOLDER='"$(abs_top_builddir)/tests/plugins/example/.libs"'
tests_ops_foreign_LDADD = tests/ops/libsupport.la model/libsinga-model.la
tests_ops_gradients_SOURCES = tests/ops/gradients.c $(DIFFERENCES)
tests_ops_gradients_LDADD = tests/ops/libsupport.la model/libsinga-model.la
tests_ops_layer_norm_SOURCES = tests/ops/layer_norm.c $(DIFFERENCES)
tests_ops_layer_norm_LDADD = tests/ops/libsupport.la model/libsinga-model.la
tests_ops_recurrent_SOURCES = tests/ops/recurrent.c $(DIFFERENCES)
tests_ops_recurrent_LDADD = tests/ops/libsupport.la model/libsinga-model.la
tests_ops_sparse_SOURCES = tests/ops/sparse.c $(DIFFERENCES)
tests_ops_sparse_LDADD = tests/ops/libsupport.la model/libsinga-model.la
