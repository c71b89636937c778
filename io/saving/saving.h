/* Writing a data set in another format, a sample at a time. */
#ifndef SINGA_IO_SAVING_H
#define SINGA_IO_SAVING_H

#include "dataset.h"

typedef struct saving {
    const singa_dataset *dataset;
    const char *path;
    singa_dataset_split split; /* for a format that holds one */
    workspace space;
    host_array sample; /* the latest that was read */
    host_array target;
} saving;

/* Reads a sample as it is served without augmenting. Returns false after an error. */
bool saving_read(singa_scope *scope, saving *job, singa_dataset_split split, int64_t index);

void save_as_npz(singa_scope *scope, saving *job);
void save_as_csv(singa_scope *scope, saving *job);
void save_as_record_file(singa_scope *scope, saving *job);
void save_as_lmdb(singa_scope *scope, saving *job);
void save_as_image_folder(singa_scope *scope, saving *job);

#endif
