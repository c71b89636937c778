pkginclude_HEADERS += \
	model/include/singa/custom.h \
	model/include/singa/layers.h \
	model/include/singa/module.h \
	model/include/singa/optim.h \
	model/include/singa/singa.h \
	model/include/singa/train.h \
	model/include/singa/zoo.h

include model/autograd/local.mk
