pkginclude_HEADERS += \
	model/include/singa/checkpoint.h \
	model/include/singa/loss.h \
	model/include/singa/metric.h \
	model/include/singa/optim.h \
	model/include/singa/train.h
model_libsinga_model_la_SOURCES += \
	model/loss/cross_entropy.c \
	model/loss/elementwise.c \
	model/loss/loss.c \
	model/loss/loss.h \
	model/loss/options.c \
	model/loss/ranking.c \
	model/metric/accuracy.c \
	model/metric/auc.c \
	model/metric/classes.c \
	model/metric/merge.c \
	model/metric/metric.h \
	model/metric/metrics.c \
	model/metric/regression.c \
	model/optim/kinds.c \
	model/optim/optim.h \
	model/optim/optimizer.c \
	model/optim/pointwise.c \
	model/optim/precision.c \
	model/optim/recipe.c \
	model/optim/schedule.c \
	model/optim/step.c \
	model/train/best.c \
	model/train/checkpoint/checkpoint.c \
	model/train/checkpoint/checkpoint.h \
	model/train/checkpoint/files.c \
	model/train/checkpoint/matching.c \
	model/train/checkpoint/pooled.c \
	model/train/checkpoint/ranks.c \
	model/train/checkpoint/saver.c \
	model/train/checkpoint/saver.h \
	model/train/checkpoint/settings.c \
	model/train/checkpoint/snapshot.c \
	model/train/checkpoint/tensors.c \
	model/train/fit.c \
	model/train/health.c \
	model/train/parallel/agreement.c \
	model/train/parallel/averaging.c \
	model/train/parallel/buckets.c \
	model/train/parallel/parallel.h \
	model/train/parallel/replica.c \
	model/train/parallel/sparse.c \
	model/train/parallel/team.c \
	model/train/passes.c \
	model/train/scoring.c \
	model/train/trainer.c \
	model/train/trainer.h

EXTRA_DIST += docs/checkpoints.md docs/distributed.md docs/pool-training.md
