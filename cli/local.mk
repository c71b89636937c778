bin_PROGRAMS += cli/singa
cli_singa_SOURCES = \
	cli/backend.c \
	cli/backend.h \
	cli/command.h \
	cli/commands/devices.c \
	cli/commands/eval.c \
	cli/commands/generate.c \
	cli/commands/inspect.c \
	cli/commands/train.c \
	cli/curves.c \
	cli/history.c \
	cli/history.h \
	cli/layer_table.c \
	cli/layer_table.h \
	cli/main.c \
	cli/match.c \
	cli/match.h \
	cli/model.c \
	cli/model.h \
	cli/options.c \
	cli/print.c \
	cli/print.h \
	cli/profile.c \
	cli/profile.h \
	cli/progress.c \
	cli/progress.h \
	cli/request.c \
	cli/request.h \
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
	cli/train_options.h
cli_singa_CPPFLAGS = $(MODEL_INCLUDES) -I$(srcdir)/cli $(JANSSON_CFLAGS)
cli_singa_LDFLAGS = $(PROGRAM_LINK_FLAGS)
cli_singa_LDADD = \
	model/libsinga-model.la io/libsinga-io.la libsinga-core/libsinga-core.la $(JANSSON_LIBS) -lm
