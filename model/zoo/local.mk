pkginclude_HEADERS += model/include/singa/zoo.h
model_libsinga_model_la_SOURCES += \
	model/zoo/cnn.c \
	model/zoo/language.c \
	model/zoo/mlp.c \
	model/zoo/resnet.c \
	model/zoo/zoo.c \
	model/zoo/zoo.h
