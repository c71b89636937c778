/* What goes through liblmdb: writing, with a transaction for each batch, and readers' pins. */
#include "folder.h"
#include "lmdb_file.h"
#include "reader.h"
#include "writer.h"

#include <errno.h>
#include <limits.h>
#include <lmdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    /* A full map ends a transaction, so its records are kept until they are in. */
    BATCH_BYTES = 8 << 20,
    FIRST_MAP_BYTES = 1 << 20, /* liblmdb raises it to what the file needs */
    FILE_MODE = 0666
};

static int open_environment(const char *path, unsigned flags, MDB_env **environment)
{
    int code = mdb_env_create(environment);
    if (code != 0) {
        *environment = NULL;
        return code;
    }
    code = mdb_env_set_mapsize(*environment, FIRST_MAP_BYTES);
    /* A folder's file shares the folder's lock. */
    char folder[PATH_MAX];
    if (strcmp(basename(path), LMDB_DATA_FILE) == 0 && !is_folder(path)) {
        snprintf(folder, sizeof folder, "%.*s.", (int)(basename(path) - path), path);
        path = folder;
    }
    flags |= MDB_NOTLS | (is_folder(path) ? 0 : MDB_NOSUBDIR);
    return code != 0 ? code : mdb_env_open(*environment, path, flags, FILE_MODE);
}

/* ---- Pins ---- */

struct lmdb_pin {
    MDB_env *environment;
    MDB_txn *transaction;
};

lmdb_pin *lmdb_pin_create(const char *path)
{
    lmdb_pin *pin = calloc(1, sizeof *pin);
    if (pin && open_environment(path, MDB_RDONLY, &pin->environment) == 0 &&
        mdb_txn_begin(pin->environment, NULL, MDB_RDONLY, &pin->transaction) == 0)
        return pin;
    lmdb_pin_destroy(pin);
    return NULL;
}

void lmdb_pin_destroy(lmdb_pin *pin)
{
    if (!pin)
        return;
    mdb_txn_abort(pin->transaction);
    mdb_env_close(pin->environment);
    free(pin);
}

/* ---- Writing ---- */

typedef struct lmdb_sink {
    MDB_env *environment;
    char *draft; /* the folder of a new database, until its end */
} lmdb_sink;

static void check(singa_scope *scope, const singa_writer *writer, int code)
{
    if (code != 0)
        singa_fail(scope, code == ENOMEM ? SINGA_ERROR_MEMORY : SINGA_ERROR_IO,
                   "%s: cannot write it: %s", writer->name, mdb_strerror(code));
}

static int put(singa_scope *scope, const singa_writer *writer, MDB_txn *transaction, MDB_dbi table,
               const singa_record *record)
{
    MDB_val key = {record->key_bytes, (void *)record->key};
    MDB_val value = {record->value_bytes, (void *)record->value};
    char number[sizeof "18446744073709551615"];
    MDB_stat status;
    if (key.mv_size == 0 && mdb_stat(transaction, table, &status) == 0)
        key = (MDB_val){snprintf(number, sizeof number, "%010zu", status.ms_entries), number};
    int code = mdb_put(transaction, table, &key, &value, MDB_NOOVERWRITE);
    if (code == MDB_KEYEXIST)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "%s: it already has the key \"%.*s\"", writer->name,
                   (int)key.mv_size, (const char *)key.mv_data);
    return code;
}

static int commit_batch(singa_scope *scope, const singa_writer *writer, MDB_env *environment)
{
    MDB_txn *transaction;
    int code = mdb_txn_begin(environment, NULL, 0, &transaction);
    if (code != 0)
        return code;
    MDB_dbi table;
    code = mdb_dbi_open(transaction, NULL, 0, &table);
    byte_source source = source_from_memory(writer->batch.data, writer->batch_bytes);
    singa_reader *batch = reader_of_source(scope, &source);
    for (const singa_record *record; code == 0 && (record = singa_reader_next(scope, batch));)
        code = put(scope, writer, transaction, table, record);
    singa_reader_close(batch);
    if (code == 0 && !failed(scope))
        return mdb_txn_commit(transaction);
    mdb_txn_abort(transaction);
    return code;
}

static void drain(singa_scope *scope, singa_writer *writer)
{
    MDB_env *environment = ((lmdb_sink *)writer->state)->environment;
    int code = commit_batch(scope, writer, environment);
    while (code == MDB_MAP_FULL || code == MDB_MAP_RESIZED) {
        MDB_envinfo info;
        code = mdb_env_info(environment, &info);
        if (code == 0)
            code = mdb_env_set_mapsize(environment, 2 * info.me_mapsize + writer->batch_bytes);
        if (code == 0)
            code = commit_batch(scope, writer, environment);
    }
    check(scope, writer, code);
}

/* One rename replaces an earlier database. Its lock goes too, since that tells of its readers. */
static void replace_data(singa_scope *scope, const singa_writer *writer, const char *draft)
{
    char *from = format_text(scope, "%s/" LMDB_DATA_FILE, draft);
    char *to = format_text(scope, "%s/" LMDB_DATA_FILE, writer->name);
    char *lock = format_text(scope, "%s/lock.mdb", writer->name);
    if (lock && (rename(from, to) != 0 || !folder_sync(writer->name)))
        check(scope, writer, errno);
    else if (lock)
        unlink(lock);
    free(lock);
    free(to);
    free(from);
}

static void end(singa_scope *scope, singa_writer *writer)
{
    lmdb_sink *sink = writer->state;
    if (sink->draft && !failed(scope))
        check(scope, writer, mdb_env_sync(sink->environment, true));
    mdb_env_close(sink->environment);
    if (sink->draft && is_lmdb_folder(writer->name)) {
        replace_data(scope, writer, sink->draft);
        draft_discard(sink->draft);
    } else {
        draft_end(scope, sink->draft, writer->name);
    }
    free(sink);
}

static const writer_sink lmdb_sink_methods = {BATCH_BYTES, drain, end};

/* The reader holds the lock, and names what is unsupported rather than damaged. */
static void check_database(singa_scope *scope, const char *path)
{
    singa_reader *reader = singa_reader_open(scope, path, SINGA_RECORDS_LMDB);
    singa_reader_seek(scope, reader, singa_reader_count(scope, reader));
    if (!failed(scope)) {
        lmdb_check_pages(scope, reader->source.descriptor, false);
        singa_fail_context(scope, "%s", path);
    }
    singa_reader_close(reader);
}

void lmdb_begin(singa_scope *scope, singa_writer *writer, bool append)
{
    lmdb_sink *sink = allocate_zeroed(scope, 1, sizeof *sink);
    if (!sink)
        return;
    writer->sink = &lmdb_sink_methods;
    writer->state = sink;
    const char *path = writer->name;
    if (append && (is_lmdb_folder(path) || !is_folder(path))) {
        check_database(scope, path);
        if (!failed(scope))
            check(scope, writer, open_environment(path, 0, &sink->environment));
        return;
    }
    if (!is_lmdb_folder(path))
        folder_require_room(scope, path);
    sink->draft = draft_begin(scope, path);
    if (sink->draft)
        check(scope, writer,
              open_environment(sink->draft, MDB_NOLOCK | MDB_NOSYNC, &sink->environment));
}
