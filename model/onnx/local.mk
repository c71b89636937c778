# ONNX.
