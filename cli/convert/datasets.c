/* Converting data sets and records, as they are read. */
#include "convert.h"

#include <singa/extend.h>
#include <singa/records.h>

#include <string.h>
#include <sys/param.h>

enum {
    MEMORY_BYTES = 256 << 20, /* each sample is read once, so little is gained by keeping it */
    COMPARED_KEY_BYTES = 512  /* no key of LMDB is longer */
};

void convert_dataset(const conversion *job)
{
    singa_dataset_split split = (singa_dataset_split)job->call->values[SPLIT].integer;
    singa_dataset_options options = read_dataset_options(job->call);
    options.test_only = split == SINGA_SPLIT_TEST;
    if (options.memory_limit == 0)
        options.memory_limit = MEMORY_BYTES;
    singa_dataset *data = singa_dataset_open(job->scope, job->input, &options);
    singa_save_dataset(job->scope, job->output, data, split, job->format);
    singa_dataset_close(data);
}

typedef struct key_order {
    char last[COMPARED_KEY_BYTES];
    size_t last_bytes;
    bool is_broken;
} key_order;

static void follow(key_order *order, const singa_record *record)
{
    size_t bytes = MIN(record->key_bytes, sizeof order->last);
    int sign = memcmp(record->key, order->last, MIN(bytes, order->last_bytes));
    order->is_broken |= sign < 0 || (sign == 0 && bytes < order->last_bytes);
    memcpy(order->last, record->key, bytes);
    order->last_bytes = bytes;
}

void convert_records(const conversion *job)
{
    singa_scope *scope = job->scope;
    bool to_lmdb = strcmp(job->format, "lmdb") == 0;
    singa_reader *reader = singa_reader_open(scope, job->input, SINGA_RECORDS_BY_CONTENT);
    /* Only a pipe gets here unprobed, and anything at all passes for lines. */
    if (singa_reader_format(reader) == SINGA_RECORDS_LINES)
        singa_fail(scope, SINGA_ERROR_FORMAT, "%s: it does not start as a record file does",
                   job->input);
    singa_writer *writer = singa_writer_begin(
        scope, job->output, to_lmdb ? SINGA_RECORDS_LMDB : SINGA_RECORDS_FILE, false);
    key_order order = {0};
    for (const singa_record *record; (record = singa_reader_next(scope, reader));) {
        singa_writer_put(scope, writer, *record);
        follow(&order, record);
    }
    singa_writer_end(scope, writer);
    singa_reader_close(reader);
    if (to_lmdb && order.is_broken)
        warn_of_loss(job, "LMDB sorts records by their keys, so their order is not kept");
}
