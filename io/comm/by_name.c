/* Passing an object of a pool to another rank. The sender announces its name and its checksum, the
 * receiver says whether it has mapped that very object, and only if not do the bytes follow. */
#include "array.h"

#include <singa/comm.h>

#include <string.h>

enum { ANNOUNCEMENT_VERSION = 1 };

/* The name travels as the message's metadata. Without an object, that has the sender's error. */
typedef struct announcement {
    int64_t version;
    int64_t has_object;
    uint64_t checksum;
    int64_t dtype;
    int64_t rank;
    int64_t sizes[SINGA_MAX_RANK];
} announcement;

static announcement announce(const singa_pool_object *object)
{
    announcement made = {.version = ANNOUNCEMENT_VERSION};
    if (!object)
        return made;
    made.has_object = true;
    made.checksum = object->checksum;
    made.dtype = object->dtype;
    made.rank = object->shape.rank;
    memcpy(made.sizes, object->shape.sizes, object->shape.rank * sizeof *made.sizes);
    return made;
}

static void send_bytes(singa_scope *host, singa_comm *comm, const void *data, size_t bytes,
                       const char *text, int destination)
{
    singa_tensor *tensor = singa_tensor_from(host, SINGA_UINT8, SINGA_SHAPE((int64_t)bytes), data);
    singa_comm_send(host, comm, tensor, text, destination, NULL);
}

static void receive_bytes(singa_scope *host, singa_comm *comm, void *data, size_t bytes,
                          singa_message *message, int source)
{
    if (singa_comm_receive(host, comm, message, source, NULL) != SINGA_OK)
        return;
    if (singa_tensor_dtype(message->tensor) != SINGA_UINT8 ||
        singa_tensor_count(message->tensor) != (int64_t)bytes)
        singa_fail(host, SINGA_ERROR_STATE, "rank %d has sent another kind of message",
                   message->source);
    singa_read(host, message->tensor, data, bytes);
}

static bool can_talk(singa_scope *scope, const singa_comm *comm, int other)
{
    if (given(scope, comm, "the communicator") && other == singa_comm_rank(comm))
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "a rank cannot pass a name to itself");
    return !failed(scope);
}

static singa_status conclude(singa_scope *scope, singa_scope *host, const char *call)
{
    if (failed(host))
        singa_fail(scope, singa_scope_status(host), "%s", singa_scope_error(host));
    singa_scope_destroy(host);
    return singa_fail_context(scope, "%s", call);
}

singa_status singa_comm_send_name(singa_scope *scope, singa_comm *comm, singa_pool *pool,
                                  const char *name, int destination)
{
    if (!can_talk(scope, comm, destination))
        return singa_scope_status(scope);
    singa_scope *host = singa_scope_create("none");
    singa_pool_object *object = singa_pool_get(scope, pool, name, SINGA_POOL_PEEK);
    announcement told = announce(object);
    send_bytes(host, comm, &told, sizeof told, object ? name : singa_scope_error(scope),
               destination);
    if (object) {
        singa_tensor *tensor = singa_pool_tensor(host, object);
        singa_message reply;
        uint8_t has_mapped = false;
        receive_bytes(host, comm, &has_mapped, sizeof has_mapped, &reply, destination);
        if (!has_mapped)
            singa_comm_send(host, comm, tensor, name, destination, NULL);
    }
    return conclude(scope, host, "send_name");
}

/* Another host's pool, or one where the name has been replaced, is no error. */
static singa_pool_object *find_announced(singa_pool *pool, const char *name,
                                         const announcement *told)
{
    singa_scope *aside = singa_scope_create("none");
    singa_pool_object *object =
        pool ? singa_pool_get(aside, pool, name, SINGA_POOL_OPTIONAL) : NULL;
    singa_scope_destroy(aside);
    announcement own = announce(object);
    if (memcmp(&own, told, sizeof own) == 0)
        return object;
    singa_pool_release(object);
    return NULL;
}

singa_status singa_comm_receive_name(singa_scope *scope, singa_comm *comm, singa_pool *pool,
                                     singa_message *message, int source)
{
    if (!can_talk(scope, comm, source) || !given(scope, message, "the message"))
        return singa_scope_status(scope);
    singa_scope *host = singa_scope_create("none");
    announcement told = {0};
    *message = (singa_message){0};
    receive_bytes(host, comm, &told, sizeof told, message, source);
    message->tensor = NULL;
    if (told.version != ANNOUNCEMENT_VERSION)
        singa_fail(host, SINGA_ERROR_STATE, "rank %d has sent another kind of message",
                   message->source);
    if (!told.has_object)
        singa_fail(host, SINGA_ERROR_ARGUMENT, "rank %d has nothing to send: %s", message->source,
                   message->metadata);
    singa_pool_object *object =
        failed(host) ? NULL : find_announced(pool, message->metadata, &told);
    uint8_t has_mapped = object != NULL;
    send_bytes(host, comm, &has_mapped, sizeof has_mapped, NULL, message->source);
    if (object)
        message->tensor = singa_pool_tensor(scope, object);
    else if (!failed(host))
        singa_comm_receive(scope, comm, message, message->source, NULL);
    return conclude(scope, host, "receive_name");
}
