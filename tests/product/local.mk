check_LTLIBRARIES += tests/product/libtrial.la
tests_product_libtrial_la_SOURCES = tests/product/trial.c tests/product/trial.h
tests_product_libtrial_la_LIBADD = tests/support/libtap.la libsinga-core/libsinga-core.la

check_PROGRAMS += tests/product/conv tests/product/matmul
TESTS += tests/product/conv tests/product/matmul tests/product/generic16.sh
EXTRA_DIST += tests/product/generic16.sh

tests_product_conv_LDADD = tests/product/libtrial.la
tests_product_matmul_LDADD = tests/product/libtrial.la
