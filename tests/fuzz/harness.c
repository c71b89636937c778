/* Runs a target on one input, and clears up after it. */
#include "fuzz.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static singa_scope *current_scope;

void fuzz_fail(const char *file, int line, const char *condition)
{
    fflush(stdout);
    fprintf(stderr, "%s:%d: FUZZ_REQUIRE(%s) failed\n", file, line, condition);
    if (current_scope && singa_scope_status(current_scope) != SINGA_OK)
        fprintf(stderr, "the scope's error: %s\n", singa_scope_error(current_scope));
    abort();
}

bool fuzz_accepted(singa_scope *scope)
{
    if (singa_scope_status(scope) == SINGA_OK)
        return true;
    FUZZ_REQUIRE(singa_scope_error(scope)[0] != '\0');
    if (getenv("FUZZ_VERBOSE"))
        fprintf(stderr, "refused: %s\n", singa_scope_error(scope));
    singa_scope_clear_error(scope);
    return false;
}

/* ---- Memory ---- */

/* The list lies apart from the memory, so that a sanitizer guards both ends of that. */
typedef struct allocation {
    struct allocation *next;
    void *memory;
} allocation;

static allocation *allocations;

void *fuzz_allocate(size_t bytes)
{
    allocation *added = malloc(sizeof *added);
    FUZZ_REQUIRE(added);
    *added = (allocation){allocations, calloc(1, bytes ? bytes : 1)};
    FUZZ_REQUIRE(added->memory);
    allocations = added;
    return added->memory;
}

static void free_allocations(void)
{
    while (allocations) {
        allocation *next = allocations->next;
        free(allocations->memory);
        free(allocations);
        allocations = next;
    }
}

char *fuzz_text(blob content)
{
    char *text = fuzz_allocate(content.size + 1);
    return content.size ? memcpy(text, content.data, content.size) : text;
}

/* ---- Files ---- */

static char *scratch;
static bool scratch_is_used;

static int remove_inner_path(const char *path, const struct stat *status, int kind,
                             struct FTW *place)
{
    (void)status;
    (void)kind;
    return place->level > 0 ? remove(path) : 0;
}

static void empty_scratch(void)
{
    if (scratch_is_used)
        FUZZ_REQUIRE(nftw(scratch, remove_inner_path, 8, FTW_DEPTH | FTW_PHYS) == 0);
    scratch_is_used = false;
}

static void remove_scratch(void)
{
    rmdir(scratch);
}

const char *fuzz_path(const char *name)
{
    if (!scratch) {
        const char *parent = getenv("TMPDIR");
        FUZZ_REQUIRE(asprintf(&scratch, "%s/singa-fuzz-XXXXXX", parent ? parent : "/tmp") > 0);
        FUZZ_REQUIRE(mkdtemp(scratch) && atexit(remove_scratch) == 0);
    }
    scratch_is_used = true;
    size_t bytes = strlen(scratch) + strlen(name) + sizeof "/";
    char *path = fuzz_allocate(bytes);
    snprintf(path, bytes, "%s/%s", scratch, name);
    return path;
}

const char *fuzz_file(const char *name, blob content)
{
    for (const char *slash = name; (slash = strchr(slash, '/')); slash++) {
        const char *folder = fuzz_path(fuzz_text((blob){(uint8_t *)name, slash - name}));
        FUZZ_REQUIRE(mkdir(folder, S_IRWXU) == 0 || errno == EEXIST);
    }
    return write_file(fuzz_path(name), content);
}

/* ---- Inputs and tensors ---- */

static blob take(blob *input, size_t bytes)
{
    blob front = {input->data, bytes};
    input->data += bytes;
    input->size -= bytes;
    return front;
}

uint8_t fuzz_take_byte(blob *input)
{
    return input->size ? take(input, 1).data[0] : 0;
}

blob fuzz_take_part(blob *input)
{
    const uint8_t *end = memmem(input->data, input->size, FUZZ_SEPARATOR, strlen(FUZZ_SEPARATOR));
    if (!end)
        return take(input, input->size);
    blob part = take(input, end - input->data);
    take(input, strlen(FUZZ_SEPARATOR));
    return part;
}

blob fuzz_values(singa_scope *scope, singa_tensor *tensor)
{
    size_t bytes = singa_tensor_count(tensor) * singa_dtype_size(singa_tensor_dtype(tensor));
    blob values = {fuzz_allocate(bytes), bytes};
    singa_read(scope, tensor, values.data, bytes);
    return values;
}

bool fuzz_same_tensors(singa_scope *scope, singa_tensor *a, singa_tensor *b)
{
    singa_shape first = singa_tensor_shape(a);
    singa_shape second = singa_tensor_shape(b);
    return a && b && singa_tensor_dtype(a) == singa_tensor_dtype(b) && first.rank == second.rank &&
           memcmp(first.sizes, second.sizes, first.rank * sizeof *first.sizes) == 0 &&
           blobs_equal(fuzz_values(scope, a), fuzz_values(scope, b));
}

/* ---- Running ---- */

/* Without a callback, the libraries would not even word their warnings. */
static void hear(void *user, singa_log_level level, const char *message)
{
    (void)user;
    (void)level;
    FUZZ_REQUIRE(strlen(message) > 0);
}

/* A scope lasts, since opening a device takes longer than most inputs do. */
static singa_scope *scope_for(const fuzz_target *target)
{
    const char *backend = target->backend ? target->backend : "none";
    if (!current_scope || strcmp(singa_scope_backend(current_scope), backend) != 0) {
        singa_scope_destroy(current_scope);
        singa_set_threads(1);
        singa_set_log(hear, NULL);
        current_scope = singa_scope_create(backend);
        FUZZ_REQUIRE(singa_scope_status(current_scope) == SINGA_OK);
    }
    return current_scope;
}

/* Trimming returns each tensor's memory, so that a sanitizer sees any later use of it. */
static void clear_up(singa_scope *scope)
{
    singa_scope_reset(scope);
    singa_scope_trim(scope);
    empty_scratch();
    free_allocations();
}

bool fuzz_run(const fuzz_target *target, blob input)
{
    singa_scope *scope = scope_for(target);
    /* The target may repair a checksum in this copy. */
    uint8_t *copy = fuzz_allocate(input.size);
    if (input.size)
        memcpy(copy, input.data, input.size);
    const void *mark = blobs_mark();
    bool accepted = target->run(scope, (blob){copy, input.size});
    accepted = fuzz_accepted(scope) && accepted;
    clear_up(scope);
    blobs_unwind(mark);
    return accepted;
}

void fuzz_seed(const fuzz_target *target, void (*add)(blob input))
{
    singa_scope *scope = scope_for(target);
    target->seed(scope, add);
    FUZZ_REQUIRE(singa_scope_status(scope) == SINGA_OK);
    clear_up(scope);
}
