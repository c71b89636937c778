model_libsinga_model_la_SOURCES += model/onnx/ops/network.c
