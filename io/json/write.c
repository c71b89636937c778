/* Collects what Jansson writes, and remembers a failure that Jansson overlooks. */
#include "text.h"

#include <stdlib.h>
#include <string.h>

struct writing {
    char *text;
    size_t length;
    size_t capacity;
    bool has_failed;
};

static int append(const char *bytes, size_t count, void *user)
{
    struct writing *writing = user;
    if (!writing->has_failed && count >= writing->capacity - writing->length) {
        size_t capacity = 2 * (writing->length + count) + 256;
        char *text = realloc(writing->text, capacity);
        writing->has_failed = !text;
        if (text) {
            writing->text = text;
            writing->capacity = capacity;
        }
    }
    if (writing->has_failed)
        return -1;
    memcpy(writing->text + writing->length, bytes, count);
    writing->length += count;
    writing->text[writing->length] = '\0';
    return 0;
}

char *write_json(const json_t *value, size_t flags)
{
    struct writing writing = {0};
    if (json_dump_callback(value, append, &writing, flags) == 0 && !writing.has_failed)
        return writing.text;
    free(writing.text);
    return NULL;
}
