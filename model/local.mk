pkginclude_HEADERS += \
	model/include/singa/autograd.h \
	model/include/singa/custom.h \
	model/include/singa/layers.h \
	model/include/singa/module.h \
	model/include/singa/singa.h

lib_LTLIBRARIES += model/libsinga-model.la
model_libsinga_model_la_SOURCES = \
	model/init/init.c \
	model/layers/batch_norm.c \
	model/layers/builtin.c \
	model/layers/builtin.h \
	model/layers/conv.c \
	model/layers/dropout.c \
	model/layers/flatten.c \
	model/layers/global_pool.c \
	model/layers/linear.c \
	model/layers/pool.c \
	model/layers/relu.c \
	model/layers/residual.c \
	model/layers/scaling.c \
	model/layers/sequential.c \
	model/module/build.c \
	model/module/description.c \
	model/module/file.c \
	model/module/info.c \
	model/module/module.c \
	model/module/settings.c \
	model/module/tree.h \
	model/module/weights.c \
	model/module/weights.h \
	model/support.c \
	model/support.h
model_libsinga_model_la_CPPFLAGS = $(MODEL_INCLUDES) -I$(srcdir)/model $(JANSSON_CFLAGS)
model_libsinga_model_la_LDFLAGS = $(LIBRARY_LINK_FLAGS)
model_libsinga_model_la_LIBADD = io/libsinga-io.la libsinga-core/libsinga-core.la $(JANSSON_LIBS) -lm

EXTRA_DIST += docs/training.md

include model/autograd/local.mk
include model/sequence/local.mk
include model/train/local.mk
include model/zoo/local.mk
