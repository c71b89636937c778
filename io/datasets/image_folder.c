/* A folder with a subfolder of images for each class, or with such folders for train and test. */
#include "dataset.h"
#include "image/codec.h"
#include "image/files.h"
#include "table/span.h"
#include "json/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* In any letter case, and in order of preference. */
static const char *const training_names[] = {"train", "training", NULL};
static const char *const test_names[] = {"test", "testing", "val", "valid", "validation", NULL};

/* ---- The source: a list of files ---- */

static image_file read_image(singa_scope *scope, const void *state, int64_t index, workspace *space)
{
    size_t bytes = image_read_file(scope, file_list_path(state, index), &space->stored);
    return (image_file){space->stored.data, bytes, file_list_label(state, index)};
}

static char *name_image(singa_scope *scope, const void *state, int64_t index)
{
    return format_text(scope, "%s", file_list_path(state, index));
}

static void release(void *state)
{
    file_list_free(state);
    free(state);
}

static const source_methods methods = {
    .read_image = read_image,
    .name = name_image,
    .release = release,
};

/* ---- Classes ---- */

/* Names are saved as JSON, so in one that is not UTF-8 the bytes past ASCII are spelt as \xNN. */
static char *class_name(singa_scope *scope, const char *folder_name)
{
    bool is_text = is_utf8(folder_name);
    char *name = allocate_zeroed(scope, strlen(folder_name) + 1, sizeof "\\xNN");
    char *end = name;
    for (const uint8_t *byte = (const uint8_t *)folder_name; name && *byte; byte++)
        end += sprintf(end, is_text || *byte <= INT8_MAX ? "%c" : "\\x%02x", *byte);
    return name;
}

static void name_classes(singa_scope *scope, singa_dataset *dataset, const folder *split)
{
    const singa_dataset_options *options = &dataset->options;
    if (options->class_count > 0) {
        dataset_name_classes(scope, dataset, options->class_names, options->class_count);
        return;
    }
    char **names = allocate_zeroed(scope, split->child_count, sizeof *names);
    if (!names)
        return;
    int64_t count = 0;
    for (int64_t index = 0; index < split->child_count; index++)
        if (child_holds_images(scope, split, split->children[index]))
            names[count++] = class_name(scope, split->children[index]);
    if (!failed(scope))
        dataset_name_classes(scope, dataset, (const char *const *)names, count);
    while (count > 0)
        free(names[--count]);
    free(names);
}

/* A folder that came from macOS may spell its accents otherwise than the training one did. */
static int64_t find_composed(singa_scope *scope, const singa_dataset_info *info, const char *name)
{
    char *wanted = compose_name(scope, span_of(name));
    int64_t found = -1;
    for (int64_t index = 0; wanted && found < 0 && index < info->classes; index++) {
        char *known = compose_name(scope, span_of(info->class_names[index]));
        if (known && strcmp(known, wanted) == 0)
            found = index;
        free(known);
    }
    free(wanted);
    return found;
}

/* Classes mostly come in the folders' order, so the search starts from the last one found. */
static int64_t find_exact(const singa_dataset_info *info, const char *name, int64_t last)
{
    for (int64_t step = 0; step < info->classes; step++)
        if (strcmp(name, info->class_names[(last + step) % info->classes]) == 0)
            return (last + step) % info->classes;
    return -1;
}

/* The folders of numbered classes are padded, so that they sort: 07 is the class 7. */
static const char *without_padding(const char *name)
{
    bool is_number = name[strspn(name, "0123456789")] == '\0';
    while (is_number && name[0] == '0' && name[1])
        name++;
    return name;
}

static int64_t find_class(singa_scope *scope, const singa_dataset_info *info, const char *child,
                          int64_t last)
{
    char *name = class_name(scope, child);
    int64_t found = name ? find_exact(info, name, last) : -1;
    if (name && found < 0)
        found = find_exact(info, without_padding(name), last);
    if (name && found < 0)
        found = find_composed(scope, info, name);
    free(name);
    return found;
}

static void add_classes(singa_scope *scope, const singa_dataset *dataset, const folder *split,
                        file_list *list)
{
    int64_t last = 0;
    for (int64_t index = 0; index < split->child_count && !failed(scope); index++) {
        const char *child = split->children[index];
        int64_t label = find_class(scope, &dataset->info, child, last);
        if (file_list_add(scope, list, split, child, label) == 0 && !failed(scope))
            singa_log_message(SINGA_LOG_WARNING, "%s/%s holds no images, and is passed over",
                              split->path, child);
        else if (label < 0)
            singa_fail(scope, SINGA_ERROR_FORMAT,
                       "%s/%s is not one of the %" PRId64 " classes of the training data%s",
                       split->path, child, dataset->info.classes, accent_hint(span_of(child)));
        else
            last = label;
    }
}

static void add_split(singa_scope *scope, singa_dataset *dataset, singa_dataset_split which,
                      const folder *split)
{
    file_list *list = allocate_zeroed(scope, 1, sizeof *list);
    if (!list)
        return;
    add_classes(scope, dataset, split, list);
    dataset->sources[which] = (sample_source){&methods, list, list->count, .is_slow = true};
    if (list->count == 0)
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "%s: its images have no classes; put them in a subfolder for each class",
                   split->path);
    int64_t strays = list->strays + split->file_count + split->hidden_count;
    if (strays > 0 && !failed(scope))
        singa_log_message(SINGA_LOG_WARNING,
                          "%s: passed over %" PRId64 " stray %s (not an image, or in no class)",
                          split->path, strays, strays == 1 ? "file" : "files");
}

/* ---- Layout ---- */

static bool has_classes(singa_scope *scope, const folder *root, const char *child)
{
    folder split = folder_open_child(scope, root, child);
    bool found = false;
    for (int64_t index = 0; !found && index < split.child_count; index++)
        found = child_holds_images(scope, &split, split.children[index]);
    folder_close(&split);
    return found;
}

static const char *find_split(singa_scope *scope, const folder *root, const char *const *names)
{
    for (; *names; names++)
        for (int64_t index = 0; index < root->child_count; index++)
            if (strcasecmp(root->children[index], *names) == 0 &&
                has_classes(scope, root, root->children[index]))
                return root->children[index];
    return NULL;
}

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcasecmp(name, *names) != 0)
        names++;
    return *names != NULL;
}

/* Beside "car" and "ship", "train" is a class. */
static bool has_other_classes(singa_scope *scope, const folder *root)
{
    for (int64_t index = 0; index < root->child_count; index++) {
        const char *child = root->children[index];
        if (!is_among(child, training_names) && !is_among(child, test_names) &&
            child_holds_images(scope, root, child))
            return true;
    }
    return false;
}

static void read_splits(singa_scope *scope, singa_dataset *dataset, const folder *training,
                        const folder *test)
{
    name_classes(scope, dataset, training);
    if (test)
        add_split(scope, dataset, SINGA_SPLIT_TEST, test);
    if (dataset_wants_training(dataset))
        add_split(scope, dataset, SINGA_SPLIT_TRAIN, training);
    if (!failed(scope) && dataset->info.classes == 1)
        singa_log_message(
            SINGA_LOG_WARNING,
            "%s has only one class, %s; is the folder above it the one that is meant?",
            training->path, dataset->info.class_names[0]);
}

static void read_children(singa_scope *scope, singa_dataset *dataset, const folder *root,
                          const char *training_name, const char *test_name)
{
    for (int64_t index = 0; index < root->child_count; index++) {
        const char *child = root->children[index];
        if (child != training_name && child != test_name && child_holds_images(scope, root, child))
            singa_log_message(SINGA_LOG_WARNING, "%s/%s is not used", root->path, child);
    }
    folder training = folder_open_child(scope, root, training_name);
    folder test = test_name ? folder_open_child(scope, root, test_name) : (folder){0};
    read_splits(scope, dataset, &training, test_name ? &test : NULL);
    folder_close(&test);
    folder_close(&training);
}

static void open_folder(singa_scope *scope, singa_dataset *dataset, const char *path)
{
    dataset->info.target_dtype = SINGA_INT64;
    dataset->info.streamed = true;
    folder root = folder_open(scope, path);
    const char *training = find_split(scope, &root, training_names);
    const char *test = find_split(scope, &root, test_names);
    if (training && test)
        read_children(scope, dataset, &root, training, test);
    else if (has_other_classes(scope, &root) || root.child_count == 0)
        read_splits(scope, dataset, &root, NULL);
    else if (training || test)
        read_children(scope, dataset, &root, training ? training : test, NULL);
    else
        singa_fail(scope, SINGA_ERROR_FORMAT,
                   "%s: its images have no classes; put them in a subfolder for each class", path);
    folder_close(&root);
}

static bool recognise(singa_scope *scope, const char *path, const singa_dataset_options *options)
{
    (void)scope;
    (void)options;
    return folder_may_hold_images(path);
}

const dataset_format image_folder_format = {
    .name = "images",
    .recognise = recognise,
    .open = open_folder,
};
