pkginclude_HEADERS += model/include/singa/cpd.h
model_libsinga_model_la_SOURCES += \
	model/decomp/checkpoint.c \
	model/decomp/cpd.c \
	model/decomp/decomp.h \
	model/decomp/dense.c \
	model/decomp/entries.c \
	model/decomp/exchange.c \
	model/decomp/grid.c \
	model/decomp/pooled.c \
	model/decomp/post.c \
	model/decomp/problem.c \
	model/decomp/rows.c \
	model/decomp/scramble.h \
	model/decomp/small.c \
	model/decomp/start.c \
	model/decomp/tall.c \
	model/decomp/update.c

EXTRA_DIST += docs/cpd.md
