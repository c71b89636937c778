/* Prints the value that the arguments lead to, as keys or indices, in the JSON on standard input.
 * Fails unless the input is exactly one JSON value and has that field. */
#include <jansson.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    json_t *root = json_loadf(stdin, JSON_REJECT_DUPLICATES, NULL);
    json_t *value = root;
    for (int index = 1; index < argc; index++)
        value = json_is_array(value) ? json_array_get(value, strtoul(argv[index], NULL, 10))
                                     : json_object_get(value, argv[index]);
    if (json_is_string(value))
        fputs(json_string_value(value), stdout);
    else if (value)
        json_dumpf(value, stdout, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(9));
    json_decref(root);
    return value ? EXIT_SUCCESS : EXIT_FAILURE;
}
