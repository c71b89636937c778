/* Appending to a record file or to lines in place. A failed append is cut off again. One to a
 * record file is marked as unfinished until its end, so that a killed one is cut off by the next.
 */
#include "channel.h"
#include "reader.h"
#include "record_file.h"
#include "system_status.h"
#include "writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BATCH_BYTES = 64 * 1024 };

typedef struct appendix {
    off_t start;
    bool has_written;
    uint8_t mark[RECORD_MARK_BYTES]; /* that the first record will get */
} appendix;

static void fail_system(singa_scope *scope, const singa_writer *writer)
{
    singa_fail(scope, status_of_errno(), "%s: cannot append to it: %s", writer->name,
               strerror(errno));
}

static void drain(singa_scope *scope, singa_writer *writer)
{
    appendix *added = writer->state;
    if (writer->format == SINGA_RECORDS_FILE && !added->has_written) {
        memcpy(added->mark, writer->batch.data, RECORD_MARK_BYTES);
        memcpy(writer->batch.data, UNFINISHED_MARK, RECORD_MARK_BYTES);
    }
    added->has_written = true;
    channel_write(scope, &writer->channel, writer->batch.data, writer->batch_bytes);
    singa_fail_context(scope, "%s", writer->name);
}

static bool commit(const singa_writer *writer, const appendix *added)
{
    int file = writer->channel.descriptor;
    if (fsync(file) != 0)
        return false;
    return writer->format != SINGA_RECORDS_FILE ||
           (pwrite(file, added->mark, RECORD_MARK_BYTES, added->start) == RECORD_MARK_BYTES &&
            fsync(file) == 0);
}

static void end(singa_scope *scope, singa_writer *writer)
{
    appendix *added = writer->state;
    int file = writer->channel.descriptor;
    if (added->has_written && !failed(scope) && !commit(writer, added))
        fail_system(scope, writer);
    if (added->has_written && failed(scope) && ftruncate(file, added->start) != 0)
        singa_log_message(SINGA_LOG_WARNING, "%s: cannot take back the append: %s", writer->name,
                          strerror(errno));
    if (file >= 0)
        close(file);
    free(added);
}

static const writer_sink append_sink = {BATCH_BYTES, drain, end};

/* Records after damage could never be reached, so all that is there must be sound. */
static off_t find_end_of_records(singa_scope *scope, const char *path)
{
    singa_reader *reader = singa_reader_open(scope, path, SINGA_RECORDS_FILE);
    singa_reader_seek(scope, reader, singa_reader_count(scope, reader));
    off_t position = reader ? (off_t)reader->position : 0;
    singa_reader_close(reader);
    return position;
}

static void finish_last_line(singa_scope *scope, singa_writer *writer, off_t size)
{
    char last = '\n';
    if (is_record_store(writer->name))
        singa_fail(scope, SINGA_ERROR_FORMAT, "%s: it holds records, not lines", writer->name);
    else if (size > 0 && pread(writer->channel.descriptor, &last, 1, size - 1) < 0)
        fail_system(scope, writer);
    if (last != '\n')
        writer_add(scope, writer, "\n", 1);
}

void append_begin(singa_scope *scope, singa_writer *writer)
{
    appendix *added = allocate_zeroed(scope, 1, sizeof *added);
    if (!added)
        return;
    writer->sink = &append_sink;
    writer->state = added;
    int file = writer->channel.descriptor = open(writer->name, O_RDWR | O_CLOEXEC);
    struct stat status = {0};
    /* Some file systems have no locks, so only a lock that is taken counts. */
    if (file >= 0 && flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        singa_fail(scope, SINGA_ERROR_IO, "%s: another writer is appending to it", writer->name);
    else if (file < 0 || fstat(file, &status) != 0)
        fail_system(scope, writer);
    else if (!S_ISREG(status.st_mode))
        singa_fail(scope, SINGA_ERROR_IO, "%s: it is not a regular file", writer->name);
    if (failed(scope))
        return;

    added->start = status.st_size;
    if (writer->format == SINGA_RECORDS_FILE)
        added->start = find_end_of_records(scope, writer->name);
    else
        finish_last_line(scope, writer, status.st_size);
    if (!failed(scope) &&
        (ftruncate(file, added->start) != 0 || lseek(file, added->start, SEEK_SET) < 0))
        fail_system(scope, writer);
}
