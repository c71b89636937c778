/* The list of fuzz targets. */
#include "fuzz.h"

extern const fuzz_target arrays_target;
extern const fuzz_target csv_target;
extern const fuzz_target datasets_target;
extern const fuzz_target images_target;
extern const fuzz_target lmdb_target;
extern const fuzz_target pool_target;
extern const fuzz_target records_target;
extern const fuzz_target sparse_target;
extern const fuzz_target transforms_target;
extern const fuzz_target wire_target;

extern const fuzz_target checkpoint_target;
extern const fuzz_target description_target;
extern const fuzz_target model_file_target;
extern const fuzz_target onnx_target;
extern const fuzz_target small_parsers_target;

const fuzz_target *const fuzz_targets[] = {
    &arrays_target,     &csv_target,  &datasets_target,      &images_target,
    &lmdb_target,       &pool_target, &records_target,       &sparse_target,
    &transforms_target, &wire_target, &checkpoint_target,    &description_target,
    &model_file_target, &onnx_target, &small_parsers_target, NULL,
};
