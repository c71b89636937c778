pkginclude_HEADERS += \
	libsinga-core/include/singa/core.h \
	libsinga-core/include/singa/dlpack.h \
	libsinga-core/include/singa/extend.h \
	libsinga-core/include/singa/functions.h \
	libsinga-core/include/singa/nn.h \
	libsinga-core/include/singa/ops.h \
	libsinga-core/include/singa/opset.h \
	libsinga-core/include/singa/plugin.h \
	libsinga-core/include/singa/sparse.h \
	libsinga-core/include/singa/types.h

lib_LTLIBRARIES += libsinga-core/libsinga-core.la
libsinga_core_libsinga_core_la_CPPFLAGS = $(CORE_INCLUDES) -I$(srcdir)/libsinga-core
libsinga_core_libsinga_core_la_LDFLAGS = $(LIBRARY_LINK_FLAGS)
libsinga_core_libsinga_core_la_LIBADD = -lm
libsinga_core_libsinga_core_la_SOURCES = \
	libsinga-core/compose/activation.c \
	libsinga-core/compose/adaptive_pool.c \
	libsinga-core/compose/arithmetic.c \
	libsinga-core/compose/arrange.c \
	libsinga-core/compose/choose.c \
	libsinga-core/compose/compose.c \
	libsinga-core/compose/compose.h \
	libsinga-core/compose/distributions.c \
	libsinga-core/compose/dlpack.c \
	libsinga-core/compose/einsum.c \
	libsinga-core/compose/group_norm.c \
	libsinga-core/compose/lookup.c \
	libsinga-core/compose/one_dimension.c \
	libsinga-core/compose/pad.c \
	libsinga-core/compose/resize.c \
	libsinga-core/compose/sparse.c \
	libsinga-core/compose/statistics.c \
	libsinga-core/compose/to_string.c \
	libsinga-core/device/allocator.c \
	libsinga-core/device/cgroup.c \
	libsinga-core/device/device.c \
	libsinga-core/device/device.h \
	libsinga-core/device/elf_check.c \
	libsinga-core/device/host_memory.c \
	libsinga-core/device/loader.c \
	libsinga-core/device/neighbours.c \
	libsinga-core/device/none.c \
	libsinga-core/device/plugin.h \
	libsinga-core/device/search.c \
	libsinga-core/device/select.c \
	libsinga-core/device/threads.c \
	libsinga-core/dispatch/apply.c \
	libsinga-core/dispatch/guard.c \
	libsinga-core/dispatch/kernel.h \
	libsinga-core/dispatch/kernel_cache.c \
	libsinga-core/dispatch/launch.c \
	libsinga-core/dispatch/launch.h \
	libsinga-core/dispatch/packing.c \
	libsinga-core/dispatch/prepare.c \
	libsinga-core/dispatch/profile.c \
	libsinga-core/dispatch/resolve.c \
	libsinga-core/graph/arena.c \
	libsinga-core/graph/capture.c \
	libsinga-core/graph/fuse.c \
	libsinga-core/graph/graph.h \
	libsinga-core/graph/hooks.c \
	libsinga-core/graph/merge.c \
	libsinga-core/graph/plan.c \
	libsinga-core/graph/plan.h \
	libsinga-core/graph/pool_gate.c \
	libsinga-core/graph/prune.c \
	libsinga-core/graph/record.c \
	libsinga-core/graph/replay.c \
	libsinga-core/ops/activation_gradient.c \
	libsinga-core/ops/attention.c \
	libsinga-core/ops/batch_norm.c \
	libsinga-core/ops/check.c \
	libsinga-core/ops/concat.c \
	libsinga-core/ops/conv.c \
	libsinga-core/ops/conv_functions.c \
	libsinga-core/ops/copy.c \
	libsinga-core/ops/create.c \
	libsinga-core/ops/cross_entropy.c \
	libsinga-core/ops/elementwise.c \
	libsinga-core/ops/epilogue.c \
	libsinga-core/ops/index.c \
	libsinga-core/ops/layer_norm.c \
	libsinga-core/ops/map.c \
	libsinga-core/ops/matmul.c \
	libsinga-core/ops/op.h \
	libsinga-core/ops/optimizer_step.c \
	libsinga-core/ops/mttkrp.c \
	libsinga-core/ops/pointwise.c \
	libsinga-core/ops/pool.c \
	libsinga-core/ops/program.h \
	libsinga-core/ops/random.c \
	libsinga-core/ops/recurrent.c \
	libsinga-core/ops/recurrent.h \
	libsinga-core/ops/recurrent_steps.c \
	libsinga-core/ops/reduce.c \
	libsinga-core/ops/response_norm.c \
	libsinga-core/ops/softmax.c \
	libsinga-core/ops/sparse_matmul.c \
	libsinga-core/ops/table.c \
	libsinga-core/ops/top_k.c \
	libsinga-core/ops/view.c \
	libsinga-core/ops/window.c \
	libsinga-core/ops/window.h \
	libsinga-core/scope/failure.c \
	libsinga-core/scope/failure.h \
	libsinga-core/scope/library.c \
	libsinga-core/scope/scope.c \
	libsinga-core/scope/scope.h \
	libsinga-core/tensor/foreign.c \
	libsinga-core/tensor/layout.c \
	libsinga-core/tensor/place.c \
	libsinga-core/tensor/tensor.c \
	libsinga-core/tensor/tensor.h \
	libsinga-core/tensor/transfer.c

# The core looks for plugins in singa/ beside itself. This link makes that work before installing.
EXTRA_libsinga_core_libsinga_core_la_DEPENDENCIES = libsinga-core/.libs/singa.stamp
libsinga-core/.libs/singa.stamp:
	$(AM_V_at)$(MKDIR_P) $(@D) && ln -sfn ../../plugins/.libs $(@D)/singa && touch $@
