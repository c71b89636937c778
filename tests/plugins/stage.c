/* What the plugin tests share. A failure of the set-up itself ends the test's process. */
#include "stage.h"

#include <dlfcn.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_PUPPETS = 8 };

const char CPU_PLUGIN[] = BUILD_FOLDER "/plugins/.libs/singa-cpu.so";
const char EXAMPLE_PLUGIN[] = BUILD_FOLDER "/tests/plugins/example/.libs/singa-example.so";
static const char PUPPET_PLUGIN[] = BUILD_FOLDER "/tests/plugins/.libs/puppet.so";

static void (*current_test)(void);
static char folder[256];
static puppet *puppets[MOST_PUPPETS];
static int puppet_count;

static void require(bool held, const char *what)
{
    if (held)
        return;
    perror(what);
    abort();
}

static int run_child(void)
{
    require(chdir(folder) == 0 && mkdir("plugins", S_IRWXU) == 0, folder);
    setenv("SINGA_PLUGIN_PATH", absolute("plugins").text, true);
    unsetenv("SINGA_BACKEND");
    unsetenv("SINGA_FALLBACK");
    current_test();

    /* Every test destroys its scopes, so every test shows that the core gives everything back. */
    for (int i = 0; i < puppet_count; i++) {
        CHECK_THAT(!puppets[i]->breach, "%s", puppets[i]->breach);
        CHECK_EQUAL(puppets[i]->live_handles, 0);
        CHECK_EQUAL(puppets[i]->live_kernels, 0);
        CHECK_EQUAL(puppets[i]->open_devices, 0);
        CHECK(puppets[i]->entries <= 1);
    }
    return tap_is_failing();
}

static void run_in_child(void)
{
    char pattern[] = "/tmp/singa-test-XXXXXX";
    require(mkdtemp(pattern) != NULL, pattern);
    char *resolved = realpath(pattern, NULL);
    require(resolved != NULL, pattern);
    snprintf(folder, sizeof folder, "%s", resolved);
    free(resolved);

    pid_t child = fork();
    if (child == 0)
        exit(run_child());
    int status = 0;
    require(child > 0 && waitpid(child, &status, 0) == child, "fork");
    CHECK_THAT(status == 0, "the test's process %s",
               WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "failed");
    tap_remove_tree(folder);
}

void run_alone(const char *name, void (*test)(void))
{
    current_test = test;
    tap_run(name, run_in_child);
}

text format(const char *pattern, ...)
{
    text result;
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(result.text, sizeof result.text, pattern, arguments);
    va_end(arguments);
    return result;
}

text absolute(const char *path)
{
    return format("%s/%s", folder, path);
}

file read_file(const char *path)
{
    struct stat status;
    FILE *stream = fopen(path, "rb");
    require(stream && fstat(fileno(stream), &status) == 0, path);
    file result = {malloc(status.st_size), status.st_size};
    require(result.bytes && fread(result.bytes, 1, result.size, stream) == result.size, path);
    fclose(stream);
    return result;
}

void write_file(const char *path, const void *bytes, size_t size)
{
    text parent = format("%s", path);
    mkdir(dirname(parent.text), S_IRWXU);
    FILE *stream = fopen(path, "wb");
    require(stream && fwrite(bytes, 1, size, stream) == size && fclose(stream) == 0, path);
}

void copy_file(const char *source, const char *destination)
{
    file content = read_file(source);
    write_file(destination, content.bytes, content.size);
    free(content.bytes);
}

bool is_loaded(const char *path)
{
    return dlopen(path, RTLD_NOW | RTLD_NOLOAD) != NULL;
}

static void *load_symbol(const char *path, const char *name)
{
    void *library = dlopen(path, RTLD_NOW);
    void *symbol = library ? dlsym(library, name) : NULL;
    require(symbol != NULL, path);
    return symbol;
}

puppet *add_puppet(const char *name, const char *real_plugin)
{
    text path = absolute(format("plugins/singa-%s.so", name).text);
    copy_file(PUPPET_PLUGIN, path.text);
    puppet *added = load_symbol(path.text, "controls");
    added->name = name;
    added->real_entry = (plugin_entry *)load_symbol(real_plugin, "singa_plugin_entry");
    require(puppet_count < MOST_PUPPETS, "too many puppets");
    puppets[puppet_count++] = added;
    return added;
}

singa_scope *open_scope(const char *backend)
{
    singa_scope *scope = singa_scope_create(backend);
    CHECK_OK(scope);
    singa_profile_start(scope);
    return scope;
}

const singa_profile_row *row_of(const singa_scope *scope, singa_op op)
{
    const singa_profile_row *row;
    for (size_t i = 0; (row = singa_profile_at(scope, i)); i++)
        if (strcmp(row->op, singa_op_name(op)) == 0)
            break;
    return row;
}

void check_ran(const char *source, int line, const singa_scope *scope, singa_op op,
               const char *plugin, const char *implementation)
{
    tap_check(source, line, row_of(scope, op) != NULL, "%s did not run", singa_op_name(op));
    const singa_profile_row *row;
    for (size_t i = 0; (row = singa_profile_at(scope, i)); i++) {
        if (strcmp(row->op, singa_op_name(op)) != 0)
            continue;
        bool expected = strcmp(row->plugin, plugin) == 0 &&
                        (!implementation || strcmp(row->implementation, implementation) == 0);
        tap_check(source, line, expected, "%s ran on %s as %s", row->op, row->plugin,
                  row->implementation);
    }
}

void check_values(const char *source, int line, singa_scope *scope, singa_tensor *tensor,
                  const float *expected, int count)
{
    float actual[SINGA_MAX_RANK] = {0};
    singa_status status =
        singa_read(scope, singa_cast(scope, tensor, SINGA_FLOAT32), actual, count * sizeof *actual);
    if (!tap_check(source, line, status == SINGA_OK, "failed: %s", singa_scope_error(scope)))
        return;
    for (int i = 0; i < count; i++)
        tap_near(source, line, format("element %d", i).text, actual[i], expected[i], 1e-6);
}

void check_works(const char *backend, const char *plugin)
{
    singa_scope *scope = open_scope(backend);
    CHECK_THAT(strcmp(singa_scope_backend(scope), plugin) == 0, "the backend is %s, not %s",
               singa_scope_backend(scope), plugin);
    CHECK_VALUES(scope, singa_matmul(scope, VECTOR(scope, 1, 2, 3), VECTOR(scope, 4, 5, 6)), 32);
    CHECK_RAN(scope, SINGA_OP_MATMUL, plugin, NULL);
    singa_scope_destroy(scope);
}
