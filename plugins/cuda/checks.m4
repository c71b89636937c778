dnl plugins/cuda
