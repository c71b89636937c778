/* What belongs to no scope: the version, the log, and names for messages. */
#include "config.h"
#include "scope/scope.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static singa_log_callback log_callback;
static void *log_user;

const char *singa_version(void)
{
    return PACKAGE_VERSION;
}

void singa_set_log(singa_log_callback callback, void *user)
{
    pthread_mutex_lock(&log_lock);
    log_callback = callback;
    log_user = user;
    pthread_mutex_unlock(&log_lock);
}

void singa_log_message(singa_log_level level, const char *format, ...)
{
    char message[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&log_lock);
    if (log_callback)
        log_callback(log_user, level, message);
    pthread_mutex_unlock(&log_lock);
}

const char *singa_dtype_name(singa_dtype dtype)
{
    static const char *const names[] = {
        [SINGA_FLOAT32] = "float32",   [SINGA_FLOAT64] = "float64", [SINGA_FLOAT16] = "float16",
        [SINGA_BFLOAT16] = "bfloat16", [SINGA_INT32] = "int32",     [SINGA_INT64] = "int64",
        [SINGA_UINT8] = "uint8",       [SINGA_BOOL] = "bool",
    };
    return (size_t)dtype < COUNT_OF(names) ? names[dtype] : "unknown";
}

singa_shape_text singa_format_shape(singa_shape shape)
{
    singa_shape_text result = {"["};
    size_t used = 1;
    for (int axis = 0; axis < shape.rank && axis < SINGA_MAX_RANK; axis++)
        used += snprintf(result.text + used, sizeof result.text - used, "%s%" PRId64,
                         axis ? ", " : "", shape.sizes[axis]);
    snprintf(result.text + used, sizeof result.text - used, "]");
    return result;
}

size_t significant_bytes(const void *data, size_t size)
{
    const unsigned char *bytes = data;
    static const unsigned char zeros[32];
    while (size >= sizeof zeros && memcmp(bytes + size - sizeof zeros, zeros, sizeof zeros) == 0)
        size -= sizeof zeros;
    while (size > 0 && bytes[size - 1] == 0)
        size--;
    return size;
}

singa_status singa_merge_options(singa_scope *scope, void *defaults, const void *given)
{
    /* No options struct comes near this; a larger size is an uninitialised one. */
    const size_t largest_size = 4096;
    if (scope_failed(scope) || !given)
        return singa_scope_status(scope);

    size_t known_size = *(const size_t *)defaults;
    size_t given_size = *(const size_t *)given;
    if (given_size <= sizeof(size_t) || given_size > largest_size)
        return singa_fail(scope, SINGA_ERROR_ARGUMENT,
                          "an options struct has the size %zu; start it from its DEFAULTS macro",
                          given_size);
    if (significant_bytes(given, given_size) > known_size)
        return singa_fail(scope, SINGA_ERROR_UNSUPPORTED,
                          "an option is set that singa %s does not have; upgrade the library",
                          PACKAGE_VERSION);
    size_t shared_size = given_size < known_size ? given_size : known_size;
    memcpy((size_t *)defaults + 1, (const size_t *)given + 1, shared_size - sizeof(size_t));
    return SINGA_OK;
}
