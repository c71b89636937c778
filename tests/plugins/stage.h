/* What the plugin tests share: a process and a folder for each test, and plugins to put there. */
#ifndef SINGA_TESTS_STAGE_H
#define SINGA_TESTS_STAGE_H

#include "../support/tap.h"
#include "puppet.h"

#include <singa/extend.h>
#include <singa/ops.h>

/* Plugins are never unloaded, so each test gets a process of its own. It starts in an empty
 * folder, whose subfolder "plugins" is SINGA_PLUGIN_PATH. */
#define RUN_ALONE(test) run_alone(#test, test)
void run_alone(const char *name, void (*test)(void));

/* Returned by value, to be used in place. */
typedef struct text {
    char text[1024];
} text;
text format(const char *pattern, ...) SINGA_PRINTF(1);
text absolute(const char *path);

typedef struct file {
    char *bytes;
    size_t size;
} file;
file read_file(const char *path);
/* Makes the file's folder too. */
void write_file(const char *path, const void *bytes, size_t size);
void copy_file(const char *source, const char *destination);
bool is_loaded(const char *path);

/* The paths of the built plugins. */
extern const char CPU_PLUGIN[];
extern const char EXAMPLE_PLUGIN[];

/* Puts a puppet in "plugins", over the EXAMPLE_PLUGIN (device memory) or the CPU_PLUGIN (host). */
puppet *add_puppet(const char *name, const char *real_plugin);

/* A scope that is expected to open, with its profile on. */
singa_scope *open_scope(const char *backend);

/* The profile's first row for an op, or NULL. */
const singa_profile_row *row_of(const singa_scope *scope, singa_op op);
/* The op ran, always on this plugin and, unless NULL, with this implementation. */
#define CHECK_RAN(scope, op, plugin, implementation)                                               \
    check_ran(__FILE__, __LINE__, scope, op, plugin, implementation)
void check_ran(const char *source, int line, const singa_scope *scope, singa_op op,
               const char *plugin, const char *implementation);

#define FLOATS(...) ((const float[]){__VA_ARGS__})
#define VECTOR(scope, ...)                                                                         \
    singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(SINGA_COUNT(__VA_ARGS__)),                 \
                      FLOATS(__VA_ARGS__))
#define CHECK_VALUES(scope, tensor, ...)                                                           \
    check_values(__FILE__, __LINE__, scope, tensor, FLOATS(__VA_ARGS__), SINGA_COUNT(__VA_ARGS__))
void check_values(const char *source, int line, singa_scope *scope, singa_tensor *tensor,
                  const float *expected, int count);

/* The backend opens, and its own plugin computes a small product rightly. */
void check_works(const char *backend, const char *plugin);

#endif
