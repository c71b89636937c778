/* What a kind of data set provides, and what it is given. To add one, write a file in datasets/
 * that defines a dataset_format, and list it in dataset.c. */
#ifndef SINGA_IO_DATASET_H
#define SINGA_IO_DATASET_H

#include "array.h"

#include <singa/io.h>

enum { SPLIT_COUNT = 2 };

#define NOT_A_DATA_SET                                                                             \
    "not a data set, which is a folder of IDX files such as train-images-idx3-ubyte.gz, "          \
    "an .npz with arrays x and y, or a text file"

struct singa_dataset {
    singa_dataset_info info;
    host_array samples[SPLIT_COUNT];
    host_array targets[SPLIT_COUNT];

    /* A text stands in for those arrays: samples are windows on its bytes, end to end. */
    host_array text;
    int64_t context;
    int64_t starts[SPLIT_COUNT];
    int64_t spare_bytes; /* by which the training windows may be shifted */
};

typedef struct dataset_format {
    const char *name;
    bool (*recognise)(const char *path);
    /* Adds the split, usually by dataset_add_split. Only the test split may be absent. */
    void (*read)(singa_scope *scope, singa_dataset *dataset, const char *path, singa_split split);
} dataset_format;

extern const dataset_format idx_folder_format, npz_pairs_format, text_file_format;

/* An array whose first axis counts samples, and what errors should call it. */
typedef struct named_array {
    const char *name;
    host_array array;
} named_array;

/* Checks the pair and takes over its data, after an error too. */
void dataset_add_split(singa_scope *scope, singa_dataset *dataset, singa_split split,
                       named_array samples, named_array targets);

#endif
