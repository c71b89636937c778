/* Times one use of a pool, and prints the result as JSON; for pool.py. */
#include "gauges.h"

#include <singa/singa.h>

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096, BATCH = 32, CLASSES = 1000 };

static singa_scope *scope;

/* The seconds since the last call. */
static double lap(void)
{
    static double last;
    double earlier = last;
    last = seconds_now();
    return last - earlier;
}

static void require_ok(bool holds, const char *otherwise)
{
    if (holds && singa_scope_status(scope) == SINGA_OK)
        return;
    fprintf(stderr, "bench: %s\n",
            singa_scope_status(scope) ? singa_scope_error(scope) : otherwise);
    exit(EXIT_FAILURE);
}

static void *touched_memory(size_t bytes)
{
    require_ok(bytes > 0, "there is nothing to copy");
    void *memory = malloc(bytes);
    require_ok(memory, "out of memory");
    return memset(memory, 1, bytes);
}

static singa_pool *open_pool(const char *path)
{
    return strcmp(path, "-") == 0 ? NULL : singa_pool_open(scope, path);
}

/* POOL NAME FILE: the file has the object's bytes. It is read into memory that is mapped already.
 */
static void time_opening(char **arguments)
{
    lap();
    singa_pool *pool = open_pool(arguments[0]);
    singa_tensor *tensor = singa_pool_tensor(scope, singa_pool_get(scope, pool, arguments[1], 0));
    const volatile uint8_t *data = singa_tensor_data(scope, tensor);
    double opening = lap();
    require_ok(data, "the object is empty");
    size_t bytes = singa_tensor_count(tensor) * singa_dtype_size(singa_tensor_dtype(tensor));
    for (size_t offset = 0; offset < bytes; offset += PAGE_BYTES)
        (void)data[offset];
    double touching = lap();

    uint8_t *copy = touched_memory(bytes);
    lap();
    int file = open(arguments[2], O_RDONLY | O_CLOEXEC);
    for (size_t done = 0; done < bytes;) {
        ssize_t count = read(file, copy + done, bytes - done);
        require_ok(count > 0, "cannot read the file");
        done += count;
    }
    double reading = lap();
    require_ok(memcmp(copy, (const void *)data, bytes) == 0, "the file and the object differ");
    printf("{\"opening\": %g, \"touching\": %g, \"reading\": %g}\n", opening, touching, reading);
    close(file);
    free(copy);
    singa_pool_close(pool);
}

/* POOL DATA TRANSFORM: one shuffled epoch. It then holds its memory until its input ends. */
static void time_epoch(char **arguments)
{
    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    options.transform = *arguments[2] ? arguments[2] : NULL;
    options.pool = open_pool(arguments[0]);
    singa_loader_options loading = SINGA_LOADER_DEFAULTS;
    loading.batch_size = BATCH;
    loading.seed = getpid();
    singa_dataset *dataset = singa_dataset_open(scope, arguments[1], &options);
    lap();
    singa_loader *loader = singa_loader_create(scope, dataset, SINGA_SPLIT_TRAIN, &loading);
    for (int64_t batch = 0; batch < singa_loader_batches(loader); batch++)
        singa_loader_next(scope, loader);
    double epoch = lap();
    singa_loader_destroy(loader);
    require_ok(true, "");
    printf("{\"epoch\": %g}\n", epoch);
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    singa_dataset_close(dataset);
    singa_pool_close(options.pool);
}

static size_t bytes_of_tensors(const char *path)
{
    singa_archive *archive = singa_archive_open(scope, path);
    size_t bytes = 0;
    const singa_entry *entry;
    for (size_t index = 0; (entry = singa_archive_at(archive, index)); index++) {
        size_t size = singa_dtype_size(entry->dtype);
        for (int axis = 0; axis < entry->shape.rank; axis++)
            size *= entry->shape.sizes[axis];
        bytes += size;
    }
    singa_archive_close(archive);
    return bytes;
}

/* POOL MODEL FILE ROUNDS: a line for each. Every copy follows a step, as in training, and so finds
 * the same caches. */
static void time_checkpoints(char **arguments)
{
    const char *path = arguments[2];
    singa_pool *pool = open_pool(arguments[0]);
    singa_module *model =
        singa_zoo_model(scope, arguments[1], SINGA_SHAPE(3, 32, 32), CLASSES, NULL);
    singa_recipe recipe = SINGA_RECIPE_DEFAULTS;
    recipe.optimizer = "adamw";
    recipe.rate = 1e-4;
    singa_trainer *trainer = singa_trainer_create(scope, model, &recipe);
    singa_tensor *samples = singa_zeros(scope, SINGA_UINT8, SINGA_SHAPE(2, 3, 32, 32));
    singa_tensor *labels = singa_zeros(scope, SINGA_INT64, SINGA_SHAPE(2));
    singa_checkpoint checkpoint = SINGA_CHECKPOINT_DEFAULTS;
    checkpoint.trainer = trainer;
    checkpoint.saver = singa_saver_create(scope, &checkpoint, pool, INFINITY);
    singa_save_checkpoint(scope, path, &checkpoint);
    size_t bytes = bytes_of_tensors(path);
    void *from = touched_memory(bytes);
    void *to = touched_memory(bytes);

    for (long round = strtol(arguments[3], NULL, 10); round > 0; round--) {
        singa_train_step(scope, trainer, samples, labels);
        lap();
        memcpy(to, from, bytes);
        double copy = lap();
        require_ok(memcmp(to, from, bytes) == 0, "the copy differs");
        singa_train_step(scope, trainer, samples, labels);
        lap();
        singa_checkpoint_snapshot(scope, path, &checkpoint);
        double stall = lap();
        singa_train_step(scope, trainer, samples, labels);
        lap();
        singa_saver_wait(scope, checkpoint.saver);
        double background = lap();
        singa_save_checkpoint(scope, path, &checkpoint);
        double save = lap();
        require_ok(true, "");
        printf("{\"bytes\": %zu, \"copy\": %g, \"stall\": %g, \"background\": %g, \"save\": %g}\n",
               bytes, copy, stall, background, save);
    }
    free(from);
    free(to);
    singa_saver_destroy(checkpoint.saver);
    singa_trainer_destroy(trainer);
    singa_module_destroy(model);
    singa_pool_close(pool);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        int operands;
        void (*run)(char **arguments);
    } uses[] = {{"open", 3, time_opening}, {"epoch", 3, time_epoch}, {"save", 4, time_checkpoints}};
    for (size_t row = 0; row < sizeof uses / sizeof *uses; row++) {
        if (count != uses[row].operands + 2 || strcmp(arguments[1], uses[row].name) != 0)
            continue;
        scope = singa_scope_create("cpu");
        uses[row].run(arguments + 2);
        singa_scope_destroy(scope);
        return EXIT_SUCCESS;
    }
    fprintf(stderr, "usage: %s open|epoch|save POOL OPERAND...\n", arguments[0]);
    return 2;
}
