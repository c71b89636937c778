# The onednn plugin. tests/onednn builds it again, against a second version of the library.
ONEDNN_PLUGIN_SOURCES = \
	plugins/onednn/adapter.c \
	plugins/onednn/adapter.h \
	plugins/onednn/batch_norm.c \
	plugins/onednn/conv.c \
	plugins/onednn/eltwise.c \
	plugins/onednn/epilogue.c \
	plugins/onednn/kernel.c \
	plugins/onednn/layer_norm.c \
	plugins/onednn/layout.c \
	plugins/onednn/matmul.c \
	plugins/onednn/onednn.h \
	plugins/onednn/plugin.c \
	plugins/onednn/pool.c \
	plugins/onednn/recurrent.c \
	plugins/onednn/response_norm.c \
	plugins/onednn/run.c \
	plugins/onednn/softmax.c

if HAVE_ONEDNN
plugin_LTLIBRARIES += plugins/singa-onednn.la
plugins_singa_onednn_la_SOURCES = $(ONEDNN_PLUGIN_SOURCES)
plugins_singa_onednn_la_CPPFLAGS = $(CORE_INCLUDES) $(ONEDNN_CFLAGS)
plugins_singa_onednn_la_CFLAGS = $(AM_CFLAGS) $(OPENMP_CFLAGS)
plugins_singa_onednn_la_LDFLAGS = $(PLUGIN_LINK_FLAGS) $(ONEDNN_LIBS)
endif
