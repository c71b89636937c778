# The tests of the layer over NVIDIA's libraries.
