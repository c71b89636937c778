/* Archives, records, tables, images and the pool. */
#include "client.h"

static void use_archives(void)
{
    singa_named_tensor tensors[] = {{"a", counting(SINGA_SHAPE(2))},
                                    {"b", INTEGERS(SINGA_SHAPE(1, 2), -1, 7)}};
    singa_save_safetensors(scope, "two.safetensors", tensors, 2, &(singa_metadata){"by", "me"}, 1);
    singa_archive *archive = singa_archive_open(scope, "two.safetensors");
    const singa_entry *entry = singa_archive_find(archive, "b");
    EXPECT(entry && entry->dtype == SINGA_INT64 && entry->shape.rank == 2);
    EXPECT(strcmp(singa_archive_metadata(archive, "by"), "me") == 0);
    EXPECT_VALUES(singa_archive_load(scope, archive, "b"), -1, 7);
    singa_archive_close(archive);
}

static void use_records(void)
{
    static const char line[] = "3 2:0.5";
    singa_writer *writer = singa_writer_begin(scope, "one.svm", SINGA_RECORDS_LINES, false);
    singa_writer_put(scope, writer, (singa_record){NULL, 0, line, strlen(line)});
    singa_writer_end(scope, writer);

    singa_reader *reader = singa_reader_open(scope, "one.svm", SINGA_RECORDS_BY_CONTENT);
    singa_libsvm_options options = SINGA_LIBSVM_DEFAULTS;
    options.columns = 3;
    singa_libsvm rows = singa_libsvm_read(scope, reader, &options);
    EXPECT_VALUES(singa_sparse_to_dense(scope, rows.samples), 0, 0.5, 0);
    EXPECT_VALUES(rows.labels, 3);
    singa_reader_close(reader);
}

static void use_tables(void)
{
    write_text("table.csv", "town;kind;size\nAyr;old;1,500\nEly;new;2,250\nAyr;new;4,000\n");
    singa_dataset_options options = SINGA_DATASET_DEFAULTS;
    options.label = "kind";
    options.ignored = "town";
    options.decimal_mark = ',';
    singa_dataset *data = singa_dataset_open(scope, "table.csv", &options);
    const singa_dataset_info *info = singa_dataset_get_info(data);
    EXPECT(info && info->sizes[SINGA_SPLIT_TRAIN] == 3 && info->sample_shape.sizes[0] == 1);
    EXPECT(info->classes == 2 && strcmp(info->class_names[1], "old") == 0);
    singa_dataset_close(data);

    singa_nonzeros_options reading = SINGA_NONZEROS_DEFAULTS;
    reading.id_columns = "town,kind";
    reading.value_column = "size";
    reading.decimal_mark = ',';
    singa_nonzeros *nonzeros = singa_load_nonzeros(scope, "table.csv", &reading);
    EXPECT(nonzeros && nonzeros->count == 3 && strcmp(nonzeros->ids[0][1], "Ely") == 0);
    singa_sparse sparse = singa_nonzeros_to_sparse(scope, nonzeros, SINGA_FLOAT64);
    EXPECT_VALUES(singa_sparse_to_dense(scope, sparse), 1.5, 4, 0, 2.25);
    singa_nonzeros_destroy(nonzeros);
}

void use_files(void)
{
    use_archives();
    use_records();
    use_tables();
}

void use_images(void)
{
    singa_save_image(scope, "a.png",
                     singa_cast(scope, counting(SINGA_SHAPE(1, 2, 2)), SINGA_UINT8));
    singa_tensor *image = singa_load_image(scope, "a.png", 0);
    EXPECT_VALUES(singa_image_transform(scope, image, "mirror:1", 0), 2, 1, 4, 3);
}

void use_pool(void)
{
    singa_pool_create_options options = SINGA_POOL_CREATE_DEFAULTS;
    options.byte_size = 1 << 16;
    options.may_exist = true;
    singa_pool *pool = singa_pool_create(scope, "pool", &options);
    singa_pool_batch *batch = singa_pool_begin(scope, pool);
    singa_pool_put(scope, batch, "x", counting(SINGA_SHAPE(3)), SINGA_POOL_PINNED);
    singa_pool_end(scope, batch);

    singa_pool_object *object = singa_pool_get(scope, pool, "x", SINGA_POOL_VERIFY);
    EXPECT(object && object->tier == SINGA_POOL_BYTE_TIER && object->flags == SINGA_POOL_PINNED);
    EXPECT_VALUES(singa_pool_tensor(scope, object), 1, 2, 3);
    singa_pool_usage usage = {.size = sizeof usage};
    singa_pool_get_usage(scope, pool, &usage);
    EXPECT(usage.byte_size == 1 << 16 && usage.hits[SINGA_POOL_BYTE_TIER] == 1);
    singa_pool_close(pool);
}
