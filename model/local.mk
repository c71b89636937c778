pkginclude_HEADERS += \
	model/include/singa/autograd.h \
	model/include/singa/custom.h \
	model/include/singa/layers.h \
	model/include/singa/module.h \
	model/include/singa/singa.h

lib_LTLIBRARIES += model/libsinga-model.la
model_libsinga_model_la_SOURCES = \
	model/clock.h \
	model/init/init.c \
	model/init/init.h \
	model/init/named.c \
	model/init/structured.c \
	model/layers/activation.c \
	model/layers/batch_norm.c \
	model/layers/builtin.c \
	model/layers/builtin.h \
	model/layers/conv.c \
	model/layers/dropout.c \
	model/layers/join.c \
	model/layers/linear.c \
	model/layers/norm.c \
	model/layers/pool.c \
	model/layers/residual.c \
	model/layers/scaling.c \
	model/layers/sequential.c \
	model/layers/shape.c \
	model/module/build.c \
	model/module/description.c \
	model/module/file.c \
	model/module/graph.c \
	model/module/infer.c \
	model/module/info.c \
	model/module/module.c \
	model/module/ports.c \
	model/module/reader.c \
	model/module/reader.h \
	model/module/settings.c \
	model/module/suggest.c \
	model/module/tree.h \
	model/module/weights.c \
	model/module/weights.h \
	model/support.c \
	model/support.h
model_libsinga_model_la_CPPFLAGS = $(MODEL_INCLUDES) -I$(srcdir)/model \
	$(ZLIB_CFLAGS) $(JANSSON_CFLAGS) $(PROTOBUF_CFLAGS)
model_libsinga_model_la_LDFLAGS = $(LIBRARY_LINK_FLAGS)
model_libsinga_model_la_LIBADD = io/json/libjson.la io/libsinga-io.la \
	libsinga-core/libsinga-core.la $(ZLIB_LIBS) $(JANSSON_LIBS) $(PROTOBUF_LIBS) -lm

EXTRA_DIST += docs/training.md

include model/autograd/local.mk
include model/decomp/fibres/local.mk
include model/decomp/local.mk
include model/onnx/local.mk
include model/sequence/local.mk
include model/train/local.mk
include model/zoo/local.mk
