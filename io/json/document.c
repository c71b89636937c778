/* JSON that people write or that a model's file holds: loading it, and taking it apart. */
#include "system_status.h"
#include "text.h"

#include <errno.h>
#include <singa/extend.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

json_t *parse_json(singa_scope *scope, const char *text)
{
    if (singa_scope_status(scope) != SINGA_OK)
        return NULL;
    if (strlen(text) > MAX_JSON_BYTES) {
        singa_fail(scope, SINGA_ERROR_FORMAT, "the JSON is over %d bytes long", MAX_JSON_BYTES);
        return NULL;
    }
    /* Some editors start a file with it. */
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
        text += strlen(byte_order_mark);
    struct json_flaw flaw;
    json_t *root = read_json_string(scope, text, &flaw);
    if (!root)
        singa_fail(scope, SINGA_ERROR_FORMAT, "line %d, column %d: %s", flaw.line, flaw.column,
                   flaw.text);
    return root;
}

/* Reads one byte past the limit, so that parse_json refuses a longer file. */
char *read_json_file(singa_scope *scope, const char *path)
{
    char *text = calloc(MAX_JSON_BYTES + 2, 1);
    FILE *file = text ? fopen(path, "rbe") : NULL;
    size_t length = file ? fread(text, 1, MAX_JSON_BYTES + 1, file) : 0;
    if (!file || ferror(file))
        singa_fail(scope, status_of_errno(), "%s", strerror(errno));
    else if (strlen(text) != length)
        singa_fail(scope, SINGA_ERROR_FORMAT, "it holds a NUL byte, so it is not JSON");
    if (file)
        fclose(file);
    return text;
}

bool unpack_json(singa_scope *scope, json_t *value, const char *format, ...)
{
    json_error_t error;
    va_list arguments;
    va_start(arguments, format);
    bool matches = json_vunpack_ex(value, &error, 0, format, arguments) == 0;
    va_end(arguments);
    if (!matches && json_error_code(&error) == json_error_out_of_memory)
        singa_fail(scope, SINGA_ERROR_MEMORY, "out of host memory");
    else if (!matches)
        singa_fail(scope, SINGA_ERROR_FORMAT, "%s", error.text);
    return matches;
}

json_t *copy_json_object(json_t *object)
{
    json_t *copy = json_object();
    if (json_object_update(copy, object) == 0)
        return copy;
    json_decref(copy);
    return NULL;
}
