# The tests of the cuda plugin.
include tests/cuda/libraries/local.mk
