/* What all parts of the model library lean on: checked allocation and tables of named things. */
#ifndef SINGA_MODEL_SUPPORT_H
#define SINGA_MODEL_SUPPORT_H

#include <singa/extend.h>
#include <singa/ops.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline bool failed(const singa_scope *scope)
{
    return singa_scope_status(scope) != SINGA_OK;
}

/* Whether the scope has no error and the caller gave this argument; NULL is made an error. */
bool present(singa_scope *scope, const void *argument, const char *what);

singa_status out_of_memory(singa_scope *scope);
/* Zeroed memory for free(), or NULL after an error. */
void *allocate(singa_scope *scope, size_t count, size_t size);
/* An array of `count` items, moved if that is needed to make room for one more. When memory runs
 * out it returns NULL, and the array stays as it was. */
void *grow_array(singa_scope *scope, void *array, size_t count, size_t *capacity, size_t size);

bool same_shape(singa_shape first, singa_shape second);
/* Whether these are integers with one value for each row of `output`. */
bool are_labels_for(const singa_tensor *targets, const singa_tensor *output);

/* An array of structs, each of which starts with its name. */
struct catalog {
    const char *what;
    const void *rows;
    size_t count;
    size_t row_size;
};
#define CATALOG(what, rows)                                                                        \
    {                                                                                              \
        (what), (rows), COUNT_OF(rows), sizeof((rows)[0])                                          \
    }

extern const struct catalog optimizer_catalog;
extern const struct catalog schedule_catalog;
extern const struct catalog loss_catalog;
extern const struct catalog precision_catalog;
extern const struct catalog transfer_catalog;
extern const struct catalog model_catalog;
/* The layer types are in several tables. NULL past the last. */
const char *builtin_layer_name(size_t index);

/* The row with that name, or NULL after an error that lists the names. */
const void *catalog_find(singa_scope *scope, const struct catalog *catalog, const char *name);

/* A list for a message. Items that do not fit are counted instead. */
struct list {
    char text[600];
    size_t length;
    size_t left_out;
};
void list_add(struct list *list, const char *format, ...) SINGA_PRINTF(2);
const char *list_text(struct list *list);

#endif
