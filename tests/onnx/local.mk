# Tests of model/onnx.
