# plugins/kernels
