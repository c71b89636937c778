check_PROGRAMS += tests/memory/allocations
TESTS += tests/memory/allocations
tests_memory_allocations_SOURCES = \
	tests/memory/data.c \
	tests/memory/heap.c \
	tests/memory/heap.h \
	tests/memory/models.c \
	tests/memory/steady.c \
	tests/memory/sweep.c \
	tests/memory/sweep.h \
	tests/onnx/message.c
tests_memory_allocations_LDADD = tests/io/libfiles.la tests/model/libfixture.la
