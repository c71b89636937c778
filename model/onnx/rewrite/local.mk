model_libsinga_model_la_SOURCES += model/onnx/rewrite/rewrite.c
