# Tests of io/image.
