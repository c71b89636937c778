/* The inputs of singa run, a batch at a time. */
#ifndef SINGA_CLI_FEED_H
#define SINGA_CLI_FEED_H

#include "heritage.h"
#include "reading.h"

typedef struct feed_request {
    const char *const *paths;
    size_t path_count;
    const singa_module *model; /* NULL if it is yet to be made for the inputs */
    const heritage *known;
    singa_dataset_options reading;
    int64_t batch_size; /* 0 unless the user chose one */
    bool is_onnx;
} feed_request;

typedef struct input_feed {
    feed_request request;
    size_t width;         /* tensors in a batch: one for each input of the model */
    singa_tensor **batch; /* in the scope */
    int64_t first;        /* the batch's first sample, and the one past its last */
    int64_t end;
    int64_t samples;
    int64_t batch_size;

    /* One of these three is set. */
    char **images; /* a path for each sample */
    singa_loader *loader;
    singa_tensor **tensors;

    singa_dataset *data; /* for the loader */
} input_feed;

input_feed feed_open(singa_scope *scope, feed_request request);
/* Returns false at the end, or after an error. */
bool feed_next(singa_scope *scope, input_feed *feed);
void feed_close(input_feed *feed);

#endif
