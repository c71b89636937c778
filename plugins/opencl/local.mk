# plugins/opencl
