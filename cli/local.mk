# The cases of singa conform. The tests of the ops borrow their operands and references.
noinst_LTLIBRARIES += cli/libconform.la
cli_libconform_la_SOURCES = \
	cli/conform/activation.c \
	cli/conform/attention.c \
	cli/conform/conform.c \
	cli/conform/conform.h \
	cli/conform/conv.c \
	cli/conform/copy.c \
	cli/conform/device.c \
	cli/conform/device.h \
	cli/conform/device_extensions.c \
	cli/conform/device_memory.c \
	cli/conform/device_queue.c \
	cli/conform/epilogue.c \
	cli/conform/function.c \
	cli/conform/index.c \
	cli/conform/inspect.c \
	cli/conform/layer_norm.c \
	cli/conform/layout.c \
	cli/conform/matmul.c \
	cli/conform/mttkrp.c \
	cli/conform/norm.c \
	cli/conform/number.c \
	cli/conform/number.h \
	cli/conform/order.c \
	cli/conform/pointwise.c \
	cli/conform/pool.c \
	cli/conform/recurrent.c \
	cli/conform/reduce.c \
	cli/conform/response_norm.c \
	cli/conform/softmax.c \
	cli/conform/sparse.c \
	cli/conform/step.c \
	cli/conform/submit.c \
	cli/conform/trial.c \
	cli/conform/trial.h \
	cli/conform/values.c
cli_libconform_la_LIBADD = libsinga-core/libsinga-core.la -lm

bin_PROGRAMS += cli/singa
cli_singa_SOURCES = \
	cli/backend.c \
	cli/backend.h \
	cli/command.h \
	cli/case_report.c \
	cli/case_report.h \
	cli/commands/conform.c \
	cli/commands/convert.c \
	cli/commands/cpd.c \
	cli/commands/devices.c \
	cli/commands/eval.c \
	cli/commands/generate.c \
	cli/commands/inspect.c \
	cli/commands/pool.c \
	cli/commands/run.c \
	cli/commands/train.c \
	cli/completion/complete.c \
	cli/content.c \
	cli/content.h \
	cli/convert/convert.h \
	cli/convert/datasets.c \
	cli/convert/images.c \
	cli/convert/sparse.c \
	cli/convert/tensors.c \
	cli/cpd/folder.c \
	cli/cpd/input.c \
	cli/cpd/job.h \
	cli/crash.c \
	cli/crash.h \
	cli/curves.c \
	cli/heritage.c \
	cli/heritage.h \
	cli/history.c \
	cli/history.h \
	cli/interrupt.c \
	cli/interrupt.h \
	cli/inspect/datasets.c \
	cli/inspect/inspect.h \
	cli/inspect/nets.c \
	cli/inspect/records.c \
	cli/inspect/sparse.c \
	cli/inspect/tensors.c \
	cli/layer_table.c \
	cli/layer_table.h \
	cli/main.c \
	cli/match.c \
	cli/match.h \
	cli/model.c \
	cli/model.h \
	cli/model_data.c \
	cli/model_data.h \
	cli/new_model.c \
	cli/new_model.h \
	cli/nonzeros.c \
	cli/nonzeros.h \
	cli/options.c \
	cli/output_kind.c \
	cli/output_kind.h \
	cli/pool/files.c \
	cli/pool/listing.c \
	cli/pool/pool.h \
	cli/print.c \
	cli/print.h \
	cli/profile.c \
	cli/profile.h \
	cli/progress.c \
	cli/progress.h \
	cli/ranks.c \
	cli/ranks.h \
	cli/reading.c \
	cli/reading.h \
	cli/request.c \
	cli/request.h \
	cli/resume.c \
	cli/resume.h \
	cli/run/feed.c \
	cli/run/feed.h \
	cli/run/image_list.c \
	cli/run/image_list.h \
	cli/run/predictions.c \
	cli/run/predictions.h \
	cli/run_folder.c \
	cli/run_folder.h \
	cli/scaling.c \
	cli/scaling.h \
	cli/scores.c \
	cli/scores.h \
	cli/sheet.c \
	cli/sheet.h \
	cli/text.c \
	cli/text.h \
	cli/train_options.c \
	cli/train_options.h \
	cli/train_report.c \
	cli/training.h
cli_singa_CPPFLAGS = $(MODEL_INCLUDES) -I$(srcdir)/cli $(JANSSON_CFLAGS)
cli_singa_LDFLAGS = $(PROGRAM_LINK_FLAGS)
cli_singa_LDADD = \
	cli/libconform.la \
	model/libsinga-model.la io/libsinga-io.la libsinga-core/libsinga-core.la $(JANSSON_LIBS) -lm

# bash-completion looks here for a command in $(prefix)/bin.
completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = cli/completion/singa

include cli/manual/local.mk
