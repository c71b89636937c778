pkginclude_HEADERS += \
	model/include/singa/loss.h \
	model/include/singa/metric.h \
	model/include/singa/optim.h \
	model/include/singa/train.h
model_libsinga_model_la_SOURCES += \
	model/loss/loss.c \
	model/loss/loss.h \
	model/loss/mse.c \
	model/metric/accuracy.c \
	model/optim/kinds.c \
	model/optim/optim.h \
	model/optim/optimizer.c \
	model/optim/recipe.c \
	model/optim/schedule.c \
	model/train/fit.c \
	model/train/trainer.c \
	model/train/trainer.h
