# Messages and collectives. Only the module links to MPI.
pkginclude_HEADERS += io/include/singa/comm.h
io_libsinga_io_la_SOURCES += \
	io/comm/by_name.c \
	io/comm/calls.c \
	io/comm/collectives.c \
	io/comm/communicator.c \
	io/comm/communicator.h \
	io/comm/devices.c \
	io/comm/launcher.c \
	io/comm/messages.c \
	io/comm/module.h \
	io/comm/module_file.c \
	io/comm/operand.c \
	io/comm/patience.c \
	io/comm/progress.c \
	io/comm/reduce.c \
	io/comm/rounds.c \
	io/comm/runtime.c \
	io/comm/runtime.h \
	io/comm/transfer.c \
	io/comm/wire.h

# It is built among the plugins, because it is looked for in their folder.
if HAVE_MPI
plugin_LTLIBRARIES += plugins/comm-mpi.la
plugins_comm_mpi_la_SOURCES = io/comm/module.h io/comm/mpi.c
plugins_comm_mpi_la_CPPFLAGS = $(CORE_INCLUDES) $(MPI_CFLAGS)
plugins_comm_mpi_la_LDFLAGS = $(PLUGIN_LINK_FLAGS)
plugins_comm_mpi_la_LIBADD = $(MPI_LIBS)
endif
