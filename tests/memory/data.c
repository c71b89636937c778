/* Running out of memory in data sets, tensor files, CP decomposition and the pool. */
#include "sweep.h"

#include <singa/cpd.h>
#include <singa/csv.h>
#include <singa/image.h>

/* Made before the trials, as their memory is never freed. */
static blob table;
static blob packed_table;
static blob nonzeros;
static blob arrays;
static blob libsvm;

static void make_files(void)
{
    table = BYTES("size,colour,label\n1.5,red,yes\n2,green,no\n,red,no\n4,blue,yes\n");
    packed_table = gzip_file(BYTES("a;b\n1,5;2\n3;4\n"));
    nonzeros = BYTES("1 1 1 1.5\n2 1 2 2\n2 3 1 -1\n3 2 2 4\n1 3 2 0.5\n");
    libsvm = BYTES("1 1:0.5 3:2\n-1 2:1\n1 3:4\n");
    uint8_t pixels[4 * 8 * 8];
    for (size_t index = 0; index < sizeof pixels; index++)
        pixels[index] = (uint8_t)(index * 7);
    arrays = ZIP(ZIP_DEFLATED,
                 {"x_train.npy", npy_file("|u1", "(4, 1, 8, 8)", blob_of(pixels, sizeof pixels))},
                 {"y_train.npy", npy_file("<i4", "(4,)", ARRAY(int32_t, 0, 1, 1, 0))});
}

/* ---- Data sets ---- */

static void open_and_serve(const char *path, const singa_dataset_options *options)
{
    singa_loader_options serving = SINGA_LOADER_DEFAULTS;
    serving.batch_size = 3;
    serving.workers = 2;
    failures_begin();
    singa_dataset *data = singa_dataset_open(scope, path, options);
    singa_loader *loader = singa_loader_create(scope, data, SINGA_SPLIT_TRAIN, &serving);
    singa_batch batch = singa_loader_next(scope, loader);
    if (failures_end()) {
        const singa_dataset_info *info = singa_dataset_get_info(data);
        note_text(info->format);
        note_text(info->preparation);
        note_bytes(info->sizes, sizeof info->sizes);
        note_tensor(batch.samples);
        note_tensor(batch.targets);
    }
    singa_loader_destroy(loader);
    singa_dataset_close(data);
}

static void a_table_known_by_its_content(void)
{
    open_and_serve(write_file("table", table), NULL);
}

static void a_table_read_as_another_was(void)
{
    singa_dataset *first = singa_dataset_open(scope, write_file("table.csv", table), NULL);
    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    const singa_dataset_info *info = singa_dataset_get_info(first);
    options.preparation = info->preparation;
    options.class_count = info->classes;
    options.class_names = info->class_names;
    open_and_serve(write_file("table", table), &options);
    singa_dataset_close(first);
}

static void a_libsvm_file(void)
{
    open_and_serve(write_file("rows", libsvm), NULL);
}

static void augmented_images_from_arrays(void)
{
    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    options.augment = true;
    open_and_serve(write_file("arrays.npz", arrays), &options);
}

static void save_and_serve(const char *format)
{
    singa_dataset *data = singa_dataset_open(scope, write_file("arrays.npz", arrays), NULL);
    singa_save_dataset(scope, "saved", data, SINGA_SPLIT_TRAIN, format);
    singa_dataset_close(data);
    open_and_serve("saved", NULL);
}

static void a_folder_of_images(void)
{
    save_and_serve("images");
}

static void a_file_of_records(void)
{
    save_and_serve("records");
}

/* ---- Tensors ---- */

static void a_matrix_from_gzipped_csv(void)
{
    write_file("matrix.csv.gz", packed_table);
    failures_begin();
    singa_tensor *matrix = singa_load_csv(scope, "matrix.csv.gz", SINGA_FLOAT32);
    singa_save_csv(scope, "copy.csv", matrix, NULL);
    if (failures_end())
        note_file("copy.csv");
}

static void saving_and_loading_npz(void)
{
    singa_named_tensor item = {"item", singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(5), 2)};
    failures_begin();
    singa_save_npz(scope, "saved.npz", &item, 1);
    singa_archive *archive = singa_archive_open(scope, "saved.npz");
    singa_tensor *loaded = singa_archive_load(scope, archive, "item");
    singa_archive_close(archive);
    if (failures_end())
        note_tensor(loaded);
}

static void saving_and_loading_a_snapshot(void)
{
    singa_named_tensor item = {"item", singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(5), 2)};
    failures_begin();
    singa_save_snapshot(scope, "saved.bin", &item, 1);
    singa_archive *archive = singa_archive_open(scope, "saved.bin");
    singa_tensor *loaded = singa_archive_load(scope, archive, "item");
    singa_archive_close(archive);
    if (failures_end())
        note_tensor(loaded);
}

static void saving_and_loading_images(void)
{
    singa_tensor *image = singa_full(scope, SINGA_UINT8, SINGA_SHAPE(3, 9, 9), 70);
    failures_begin();
    singa_save_image(scope, "image.jpg", image);
    singa_save_image(scope, "image.png", singa_load_image(scope, "image.jpg", 0));
    image = singa_load_image(scope, "image.png", 0);
    if (failures_end())
        note_tensor(image);
}

static void a_decomposition(void)
{
    singa_cpd_options options = SINGA_CPD_DEFAULTS;
    options.rank = 2;
    options.iterations = 2;
    write_file("tensor.tns", nonzeros);
    failures_begin();
    singa_cpd *cpd = singa_cpd_from_file(scope, "tensor.tns", NULL, NULL, &options);
    singa_cpd_run(scope, cpd, NULL, NULL);
    singa_save_cpd(scope, "checkpoint", cpd);
    singa_load_cpd(scope, "checkpoint", cpd);
    singa_tensor *factor = singa_cpd_factor(scope, cpd, 1, NULL);
    if (failures_end())
        note_tensor(factor);
    singa_cpd_destroy(cpd);
}

/* ---- The pool ---- */

static singa_tensor *pooled(singa_pool *pool)
{
    return singa_pool_tensor(scope, singa_pool_get(scope, pool, "item", SINGA_POOL_VERIFY));
}

static void put_in_pool(singa_pool *pool, double value)
{
    singa_pool_batch *batch = singa_pool_begin(scope, pool);
    singa_pool_put(scope, batch, "item", singa_full(scope, SINGA_FLOAT32, SINGA_SHAPE(1), value),
                   0);
    singa_pool_end(scope, batch);
}

static void a_pool_keeps_the_old_object_or_the_new(void)
{
    singa_pool_create_options options = SINGA_POOL_CREATE_DEFAULTS;
    options.byte_size = 1 << 20;
    singa_pool *pool = singa_pool_create(scope, "pool", &options);
    put_in_pool(pool, 1);
    singa_pool_close(pool);
    bool is_built = singa_scope_status(scope) == SINGA_OK;

    failures_begin();
    pool = singa_pool_open(scope, "pool");
    put_in_pool(pool, 2);
    bool is_replaced = singa_scope_status(scope) == SINGA_OK;
    singa_pool_move(scope, pool, "item", SINGA_POOL_BLOCK_TIER, false);
    singa_tensor *item = pooled(pool);
    singa_pool_close(pool);
    if (failures_end())
        note_tensor(item);
    if (!is_built)
        return;
    pool = singa_pool_open(scope, "pool");
    CHECK_NEAR(singa_item(scope, pooled(pool)), is_replaced ? 2 : 1, 0);
    CHECK_EQUAL(singa_pool_check(scope, pool, NULL, NULL), SINGA_OK);
    singa_pool_close(pool);
}

void test_data(void)
{
    make_files();
    SWEEP(a_table_known_by_its_content);
    SWEEP(a_table_read_as_another_was);
    SWEEP(a_libsvm_file);
    SWEEP(augmented_images_from_arrays);
    SWEEP(a_folder_of_images);
    SWEEP(a_file_of_records);
    SWEEP(a_matrix_from_gzipped_csv);
    SWEEP(saving_and_loading_npz);
    SWEEP(saving_and_loading_a_snapshot);
    SWEEP(saving_and_loading_images);
    SWEEP(a_decomposition);
    SWEEP(a_pool_keeps_the_old_object_or_the_new);
}
