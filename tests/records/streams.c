/* Records through pipes, sockets and callbacks. */
#include "common.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>

/* Moves a few bytes at a time, and is often interrupted. */
typedef struct trickle {
    blob bytes;
    size_t position;
    size_t largest_request;
} trickle;

static ptrdiff_t next_portion(trickle *stream, size_t bytes)
{
    stream->largest_request = bytes > stream->largest_request ? bytes : stream->largest_request;
    size_t portion = tap_random_between(0, 3);
    errno = EINTR;
    return portion == 0 ? -1 : (ptrdiff_t)(portion < bytes ? portion : bytes);
}

static ptrdiff_t read_trickle(void *user, void *data, size_t bytes)
{
    trickle *stream = user;
    ptrdiff_t portion = next_portion(stream, bytes);
    if (portion < 0)
        return -1;
    if ((size_t)portion > stream->bytes.size - stream->position)
        portion = stream->bytes.size - stream->position;
    memcpy(data, stream->bytes.data + stream->position, portion);
    stream->position += portion;
    return portion;
}

static ptrdiff_t write_trickle(void *user, const void *data, size_t bytes)
{
    trickle *stream = user;
    ptrdiff_t portion = next_portion(stream, bytes);
    if (portion > 0)
        stream->bytes = concatenate(stream->bytes, blob_of(data, portion));
    return portion;
}

static singa_reader *reader_on(trickle *stream)
{
    return singa_reader_attach(scope, "stream", SINGA_RECORDS_BY_CONTENT,
                               (singa_channel){.read = read_trickle, .user = stream});
}

static void callbacks_may_be_short_and_interrupted(void)
{
    for (singa_record_format format = SINGA_RECORDS_FILE; format <= SINGA_RECORDS_LINES; format++) {
        trickle stream = {0};
        singa_writer *writer = singa_writer_attach(
            scope, "stream", format, (singa_channel){.write = write_trickle, .user = &stream});
        for (const char *const *word = (const char *[]){"one", "", "three", "four", NULL}; *word;)
            put_text(writer, NULL, *word++);
        singa_writer_end(scope, writer);
        singa_reader *reader = reader_on(&stream);
        CHECK_EQUAL(singa_reader_format(reader), format);
        singa_reader_seek(scope, reader, 1);
        CHECK_OK(scope);
        singa_reader_seek(scope, reader, 0);
        CHECK_FAILS(scope, SINGA_ERROR_STATE, "stream: a stream cannot go back");
        singa_reader_count(scope, reader);
        CHECK_FAILS(scope, SINGA_ERROR_STATE, "cannot be counted");
        CHECK(strcmp(values_of(reader), ",three,four,") == 0);
        CHECK_OK(scope);
    }
}

static void a_stream_that_breaks_off_is_truncated(void)
{
    blob record = stored_record("key", BYTES("value"));
    for (size_t size = 1; size < record.size; size++) {
        trickle stream = {.bytes = concatenate(record, blob_of(record.data, size))};
        CHECK(strcmp(values_of(reader_on(&stream)), "value,") == 0);
        CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "stream: record 2: truncated");
    }
}

static void a_claimed_length_is_not_allocated(void)
{
    trickle stream = {.bytes = concatenate(BYTES("sg\0\0"), ARRAY(uint64_t, 4000000000, 7))};
    values_of(reader_on(&stream));
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "needs 4000000012 bytes, but only 20 follow");
    CHECK(stream.largest_request <= 65536);
    stream = (trickle){.bytes = concatenate(BYTES("sg\0\0"), ARRAY(uint64_t, UINT64_MAX - 3))};
    values_of(reader_on(&stream));
    CHECK_FAILS(scope, SINGA_ERROR_FORMAT, "over the limit");
}

static void a_record_arrives_before_the_next_is_sent(void)
{
    int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    setsockopt(ends[1], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){.tv_usec = 1000},
               sizeof(struct timeval));
    singa_writer *writer = singa_writer_attach(scope, "socket", SINGA_RECORDS_LINES,
                                               (singa_channel){.descriptor = ends[0]});
    put_text(writer, NULL, "s");
    singa_reader *reader = singa_reader_attach(scope, "socket", SINGA_RECORDS_BY_CONTENT,
                                               (singa_channel){.descriptor = ends[1]});
    CHECK(record_is(singa_reader_next(scope, reader), "", BYTES("s")));
    /* A timeout in the middle of a line loses nothing. */
    CHECK_EQUAL(write(ends[0], "ha", 2), 2);
    CHECK(!singa_reader_next(scope, reader));
    CHECK_FAILS(scope, SINGA_ERROR_IO, "socket: line 2: cannot read it");
    put_text(writer, NULL, "lf");
    CHECK(record_is(singa_reader_next(scope, reader), "", BYTES("half")));
    singa_reader_close(reader);
    singa_writer_end(scope, writer);
    CHECK(close(ends[0]) == 0 && close(ends[1]) == 0);
}

static void a_closed_pipe_is_an_error_and_no_signal(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    close(ends[0]);
    signal(SIGPIPE, SIG_DFL);
    singa_writer *writer = singa_writer_attach(scope, "pipe", SINGA_RECORDS_FILE,
                                               (singa_channel){.descriptor = ends[1]});
    put_text(writer, NULL, "lost");
    CHECK_FAILS(scope, SINGA_ERROR_IO, "pipe: cannot write it: Broken pipe");
    singa_writer_end(scope, writer);
    CHECK_FAILS(scope, SINGA_ERROR_IO, "an earlier write");
    sigset_t blocked;
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &blocked) == 0 && !sigismember(&blocked, SIGPIPE));
    close(ends[1]);
}

static void a_named_pipe_carries_more_than_it_holds(void)
{
    blob large = random_blob(1 << 20, tap_random);
    CHECK(mkfifo("fifo", 0600) == 0);
    pid_t child = fork();
    if (child == 0) {
        int end = open("fifo", O_WRONLY);
        fcntl(end, F_SETFL, O_NONBLOCK);
        singa_writer *writer = singa_writer_attach(scope, "fifo", SINGA_RECORDS_FILE,
                                                   (singa_channel){.descriptor = end});
        singa_writer_put(scope, writer, (singa_record){"k", 1, large.data, large.size});
        _exit(singa_writer_end(scope, writer) != SINGA_OK);
    }
    singa_reader *reader = singa_reader_open(scope, "fifo", SINGA_RECORDS_BY_CONTENT);
    CHECK(record_is(singa_reader_next(scope, reader), "k", large));
    CHECK(strcmp(values_of(reader), "") == 0);
    CHECK_OK(scope);
    int status = 1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

void run_stream_tests(void)
{
    RUN(callbacks_may_be_short_and_interrupted);
    RUN(a_stream_that_breaks_off_is_truncated);
    RUN(a_claimed_length_is_not_allocated);
    RUN(a_record_arrives_before_the_next_is_sent);
    RUN(a_closed_pipe_is_an_error_and_no_signal);
    RUN(a_named_pipe_carries_more_than_it_holds);
}
