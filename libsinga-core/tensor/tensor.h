/* A tensor is a counted handle on a view; a view is a layout over a counted storage. */
#ifndef CORE_TENSOR_H
#define CORE_TENSOR_H

#include "device/device.h"
#include "scope/scope.h"

/* A plan's result has memory before it has values, and gets none if the plan is never replayed. */
enum contents { CONTENTS_READY, CONTENTS_AWAITED, CONTENTS_ABANDONED };

struct storage {
    atomic_long references;
    _Atomic uint64_t version;
    struct device *device;
    size_t bytes;
    struct block *block; /* NULL if there are no bytes, or while pending */

    /* A storage made while recording is pending: the plan decides where it lives. */
    bool pending;
    const struct recording *recording; /* NULL once that has been abandoned */
    int value;                         /* its number in the recording */
    _Atomic enum contents contents;

    bool is_wrapped; /* the block only describes the caller's memory */
    void (*release)(void *user);
    void *release_user;

    bool is_literal; /* made by singa_scalar */
    double literal;

    struct kernel *saved_by; /* set if this is a kernel's saved state */

    atomic_bool is_exposed; /* the caller has its address, and can write unseen */
    struct packed_copy *packed_copies;
};

/* The offset and the strides count elements. The stride of an axis of size 1 means nothing. */
struct view {
    struct storage *storage;
    singa_dtype dtype;
    int64_t offset;
    singa_shape shape;
    int64_t strides[SINGA_MAX_RANK];
};

struct singa_tensor {
    atomic_long references;
    struct view view;
    const singa_observer *observer;
    void *note;
};

/* ---- layout.c ---- */

int64_t shape_count(const singa_shape *shape);
bool shape_equal(const singa_shape *a, const singa_shape *b);
/* Returns what is wrong with the shape, or NULL. */
const char *shape_defect(const singa_shape *shape);
/* Widens `shape` so that `other` broadcasts to it, or returns false. */
bool shape_broadcast(singa_shape *shape, const singa_shape *other);

/* Dense layouts, with no storage yet. The last follows the order of the model's axes. */
struct view view_row_major(singa_dtype dtype, singa_shape shape);
struct view view_channels_last(singa_dtype dtype, singa_shape shape);
struct view view_like(singa_dtype dtype, const struct view *model);

/* These return false if no view has that shape. */
bool view_expand(struct view *view, const singa_shape *shape);
bool view_reshape(struct view *view, const singa_shape *shape);

/* Bytes from the first element to the end of the last. */
size_t view_span(const struct view *view);
singa_buffer view_buffer(const struct view *view);

/* Equal shapes and strides. */
bool view_same_layout(const struct view *a, const struct view *b);
bool view_same_elements(const struct view *a, const struct view *b);
/* May say yes for views that only interleave. */
bool view_overlaps(const struct view *a, const struct view *b);
bool view_is_broadcast(const struct view *view);
/* May say yes for a wrapped layout whose axes only interleave. */
bool view_repeats_elements(const struct view *view);
/* Whether its elements fill its span, once each. */
bool view_is_dense(const struct view *view);
/* The axis with the smallest stride, leaving out size 1 and broadcasts; or -1. */
int view_innermost_axis(const struct view *view);

/* ---- tensor.c ---- */

struct storage *storage_retain(struct storage *storage);
void storage_release(struct storage *storage);
bool storage_allocate(struct failure *failure, struct storage *storage);

/* For a write that really happens, unlike one that is recorded. */
static inline void storage_note_write(struct storage *storage)
{
    storage->version++;
    if (storage->contents != CONTENTS_READY)
        storage->contents = CONTENTS_READY;
}

static inline bool storage_lacks_values(const struct storage *storage)
{
    return storage->contents != CONTENTS_READY && !storage->is_exposed;
}

/* A tensor that the scope owns, with that layout, on new storage (pending while recording). */
singa_tensor *tensor_create(singa_scope *scope, struct view layout);
/* The same with memory of its own even while recording, filled from the host. */
singa_tensor *tensor_constant(singa_scope *scope, struct view layout, const void *data);
/* A tensor on existing storage. No observer learns of it. */
singa_tensor *tensor_of_view(singa_scope *scope, const struct view *view);

/* These check a caller's argument for the function `name`, and fail if the scope has failed. */
bool check_tensor(singa_scope *scope, const char *name, const singa_tensor *tensor);
bool check_writable(singa_scope *scope, const char *name, const singa_tensor *tensor);
/* For a tensor whose values are about to be read. */
bool check_computed(singa_scope *scope, const char *name, const singa_tensor *tensor);
bool check_layout(singa_scope *scope, const char *name, singa_dtype dtype, singa_shape shape);

#define SHAPE_TEXT(tensor) (singa_format_shape((tensor)->view.shape).text)

#endif
