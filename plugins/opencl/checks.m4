dnl plugins/opencl
