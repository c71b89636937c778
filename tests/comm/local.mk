# Messages and collectives. job.sh launches the programs that need several ranks.
TESTS += tests/comm/alone tests/comm/job.sh
EXTRA_DIST += tests/comm/common.sh tests/comm/job.sh
check_PROGRAMS += tests/comm/alone tests/comm/ranks tests/comm/scene

check_LTLIBRARIES += tests/comm/libtrial.la
tests_comm_libtrial_la_SOURCES = tests/comm/by_name.c tests/comm/trial.c tests/comm/trial.h

COMM_TEST_LINKS = \
	tests/comm/libtrial.la tests/support/libtap.la io/libsinga-io.la libsinga-core/libsinga-core.la
tests_comm_alone_LDADD = $(COMM_TEST_LINKS)
tests_comm_ranks_LDADD = $(COMM_TEST_LINKS)
tests_comm_scene_LDADD = io/libsinga-io.la libsinga-core/libsinga-core.la
# With these tags, LD_LIBRARY_PATH can put a copy of the core in front.
tests_comm_scene_LDFLAGS = $(TEST_LINK_FLAGS) -Wl,--enable-new-dtags

if HAVE_MPI
check_PROGRAMS += tests/comm/host
if HAVE_NCCL
check_LTLIBRARIES += tests/comm/standin/libnccl.la
check_PROGRAMS += tests/comm/devices
endif
endif

tests_comm_host_CPPFLAGS = $(IO_INCLUDES) $(MPI_CFLAGS)
tests_comm_host_LDADD = $(COMM_TEST_LINKS) $(MPI_LIBS)
tests_comm_host_LDFLAGS = $(TEST_LINK_FLAGS) -export-dynamic

tests_comm_standin_libnccl_la_SOURCES = tests/comm/standin/control.h tests/comm/standin/nccl.c
tests_comm_standin_libnccl_la_CPPFLAGS = $(CUDA_PLUGIN_CPPFLAGS) $(MPI_CFLAGS)
tests_comm_standin_libnccl_la_LDFLAGS = $(STANDIN_LINK_FLAGS) -version-info 2
tests_comm_standin_libnccl_la_LIBADD = tests/cuda/driver/libcuda.la $(MPI_LIBS)

tests_comm_devices_CPPFLAGS = $(IO_INCLUDES) $(MPI_CFLAGS)
tests_comm_devices_LDADD = $(COMM_TEST_LINKS) tests/comm/standin/libnccl.la \
	tests/cuda/driver/libcuda.la $(MPI_LIBS)
