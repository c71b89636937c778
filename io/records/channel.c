/* Moving bytes through pipes, sockets and callbacks, whatever signals do meanwhile. */
#include "channel.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Whether to try again. On a descriptor that blocks, EAGAIN is the timeout that its owner set. */
static bool recover(singa_scope *scope, int descriptor, short event)
{
    int error = errno;
    if (error == EINTR)
        return true;
    if (error == EAGAIN && descriptor >= 0 && (fcntl(descriptor, F_GETFL) & O_NONBLOCK)) {
        if (poll(&(struct pollfd){descriptor, event, 0}, 1, -1) >= 0 || errno == EINTR)
            return true;
        error = errno;
    }
    singa_fail(scope, SINGA_ERROR_IO, "cannot %s it: %s", event == POLLIN ? "read" : "write",
               strerror(error));
    return false;
}

size_t channel_read(singa_scope *scope, const singa_channel *channel, void *data, size_t bytes)
{
    ptrdiff_t got;
    do {
        errno = EIO;
        got = channel->read ? channel->read(channel->user, data, bytes)
                            : read(channel->descriptor, data, bytes);
    } while (got < 0 && recover(scope, channel->read ? -1 : channel->descriptor, POLLIN));
    if (got > 0 && (size_t)got > bytes)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "the callback gave more bytes than were asked for");
    return failed(scope) ? 0 : got;
}

static void write_all(singa_scope *scope, const singa_channel *channel, const uint8_t *data,
                      size_t bytes)
{
    while (bytes > 0 && !failed(scope)) {
        errno = EIO;
        ptrdiff_t put = channel->write ? channel->write(channel->user, data, bytes)
                                       : write(channel->descriptor, data, bytes);
        if (put < 0) {
            recover(scope, channel->write ? -1 : channel->descriptor, POLLOUT);
        } else if (put == 0 || (size_t)put > bytes) {
            singa_fail(scope, SINGA_ERROR_IO, "cannot write it: it took %td of %zu bytes", put,
                       bytes);
        } else {
            data += put;
            bytes -= put;
        }
    }
}

/* MSG_NOSIGNAL serves only sockets, and handlers are the program's. So this thread blocks the
 * signal, and takes back the one that it raised. */
void channel_write(singa_scope *scope, const singa_channel *channel, const void *data, size_t bytes)
{
    sigset_t broken_pipe;
    sigset_t earlier;
    sigset_t pending;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &earlier);
    sigpending(&pending);
    write_all(scope, channel, data, bytes);
    if (failed(scope) && !sigismember(&pending, SIGPIPE))
        TEMP_FAILURE_RETRY(sigtimedwait(&broken_pipe, NULL, &(struct timespec){0}));
    pthread_sigmask(SIG_SETMASK, &earlier, NULL);
}
