# plugins/opencl/prim
