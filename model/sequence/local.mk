model_libsinga_model_la_SOURCES += model/sequence/table.c
