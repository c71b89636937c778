pkginclude_HEADERS += model/include/singa/sequence.h
model_libsinga_model_la_SOURCES += \
	model/sequence/checks.c \
	model/sequence/decoder.c \
	model/sequence/embedding.c \
	model/sequence/heads.c \
	model/sequence/heads.h \
	model/sequence/multihead.c \
	model/sequence/rnn.c \
	model/sequence/sampling.c \
	model/sequence/sequence.h \
	model/sequence/stepper.c \
	model/sequence/table.c \
	model/sequence/transformer.c
