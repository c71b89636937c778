/* DLPack in and out, against structs written and read here. */
#include "common.h"

#include <dlpack/dlpack.h>
#include <singa/dlpack.h>

static float cells[7];
static int64_t sizes[2];
static int deletions;

static void count_deletion(DLManagedTensor *managed)
{
    (void)managed;
    deletions++;
}

/* [[1, 2, 3], [4, 5, 6]], one cell into its memory. */
static DLManagedTensor offer(void)
{
    memcpy(cells, (float[]){0, 1, 2, 3, 4, 5, 6}, sizeof cells);
    memcpy(sizes, INTEGERS(2, 3), sizeof sizes);
    deletions = 0;
    return (DLManagedTensor){.dl_tensor = {.data = cells,
                                           .device = {kDLCPU, 0},
                                           .ndim = 2,
                                           .dtype = {kDLFloat, 32, 1},
                                           .shape = sizes,
                                           .byte_offset = sizeof(float)},
                             .deleter = count_deletion};
}

static void an_import_shares_memory_until_its_last_view_goes(void)
{
    DLManagedTensor managed = offer();
    singa_tensor *x = singa_from_dlpack(scope, &managed);
    cells[1] = 9;
    CHECK_VALUES(x, SINGA_SHAPE(2, 3), 9, 2, 3, 4, 5, 6);
    singa_tensor *row = singa_retain(singa_select(scope, x, 0, 1));
    singa_scope_reset(scope);
    CHECK_EQUAL(deletions, 0);
    singa_release(row);
    CHECK_EQUAL(deletions, 1);
}

static void an_import_may_have_strides_and_no_deleter(void)
{
    DLManagedTensor managed = offer();
    managed.dl_tensor.strides = (int64_t[]){1, 2};
    managed.deleter = NULL;
    CHECK_VALUES(singa_from_dlpack(scope, &managed), SINGA_SHAPE(2, 3), 1, 3, 5, 2, 4, 6);
    singa_scope_reset(scope);
}

static void check_refusal(DLManagedTensor *managed, singa_status status, const char *part)
{
    CHECK(!singa_from_dlpack(scope, managed));
    CHECK_FAILS(scope, status, part);
    CHECK_EQUAL(deletions, 1);
    *managed = offer();
}

static void a_refused_import_is_deleted_once(void)
{
    DLManagedTensor managed = offer();
    DLTensor *given = &managed.dl_tensor;
    given->dtype = (DLDataType){kDLComplex, 64, 1};
    check_refusal(&managed, SINGA_ERROR_UNSUPPORTED, "from_dlpack: the dtype complex64");
    given->dtype = (DLDataType){kDLInt, 8, 1};
    check_refusal(&managed, SINGA_ERROR_UNSUPPORTED, "the dtype int8");
    given->dtype.lanes = 4;
    check_refusal(&managed, SINGA_ERROR_UNSUPPORTED, "4 lanes");
    given->device.device_type = kDLVulkan;
    check_refusal(&managed, SINGA_ERROR_UNSUPPORTED, "the device type is 7");
    given->strides = (int64_t[]){3, -1};
    check_refusal(&managed, SINGA_ERROR_ARGUMENT, "the stride of axis 1 is negative");
    given->ndim = SINGA_MAX_RANK + 1;
    check_refusal(&managed, SINGA_ERROR_ARGUMENT, "the rank is 13");
    given->shape = NULL;
    check_refusal(&managed, SINGA_ERROR_ARGUMENT, "the shape is NULL");
    given->byte_offset = 1;
    check_refusal(&managed, SINGA_ERROR_ARGUMENT, "not aligned");
    singa_fail(scope, SINGA_ERROR_IO, "an earlier error");
    check_refusal(&managed, SINGA_ERROR_IO, "an earlier error");
    REFUSED(singa_from_dlpack(scope, NULL), "from_dlpack: the managed tensor is NULL");
}

static void an_export_keeps_its_memory_past_the_scope(void)
{
    DLManagedTensor source = offer();
    singa_scope *other = singa_scope_create("cpu");
    singa_tensor *x = singa_transpose(other, singa_from_dlpack(other, &source), 0, 1);
    DLManagedTensor *managed = singa_to_dlpack(other, singa_slice(other, x, 0, 1, 3, 1));
    singa_scope_destroy(other);
    CHECK(managed != NULL);
    if (!managed)
        return;
    const DLTensor *view = &managed->dl_tensor;
    CHECK((char *)view->data + view->byte_offset == (char *)&cells[2]);
    CHECK(view->device.device_type == kDLCPU && view->ndim == 2);
    CHECK(view->shape[0] == 2 && view->shape[1] == 2);
    CHECK(view->strides[0] == 1 && view->strides[1] == 3);
    CHECK_EQUAL(deletions, 0);
    managed->deleter(managed);
    CHECK_EQUAL(deletions, 1);
}

static void every_dtype_makes_the_round_trip(void)
{
    static const int codes[] = {2, 2, 2, 4, 0, 0, 1, 6};
    static const int bits[] = {32, 64, 16, 16, 32, 64, 8, 8};
    for (singa_dtype dtype = SINGA_FLOAT32; dtype <= SINGA_BOOL; dtype++) {
        array x = random_array(dtype, random_shape(0, 4, 4), 0, 1);
        DLManagedTensor *managed = singa_to_dlpack(scope, x.tensor);
        CHECK(managed && managed->dl_tensor.dtype.code == codes[dtype] &&
              managed->dl_tensor.dtype.bits == bits[dtype]);
        singa_tensor *back = singa_from_dlpack(scope, managed);
        CHECK_ARRAY(back, x, 0);
        CHECK_EQUAL(singa_tensor_dtype(back), dtype);
    }
    singa_tensor *empty = singa_from_dlpack(scope, singa_to_dlpack(scope, ones(SINGA_SHAPE(0, 2))));
    CHECK_ARRAY(empty, new_array(SINGA_SHAPE(0, 2)), 0);
}

int main(void)
{
    RUN_IN_SCOPE(an_import_shares_memory_until_its_last_view_goes);
    RUN_IN_SCOPE(an_import_may_have_strides_and_no_deleter);
    RUN_IN_SCOPE(a_refused_import_is_deleted_once);
    RUN_IN_SCOPE(an_export_keeps_its_memory_past_the_scope);
    RUN_IN_SCOPE(every_dtype_makes_the_round_trip);
    return tap_finish();
}
