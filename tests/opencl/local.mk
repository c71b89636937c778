# tests/opencl
