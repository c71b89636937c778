# plugins/cuda
