# The cuda plugin. It links to none of NVIDIA's libraries, and loads each when it needs it.
CUDA_PLUGIN_CPPFLAGS = $(CORE_INCLUDES) $(CUDA_CPPFLAGS)

include plugins/cuda/libraries/local.mk
