/* Loads cuDNN, and makes its calls with every status checked. */
#include "backend.h"

#include <stdio.h>

bool cudnn_load(cudnn_context *library, library_reason *reason)
{
    static const char *const names[] = {CUDNN_FUNCTIONS(LIBRARY_NAME) NULL};
    if (!library_load("libcudnn.so.9", names, &library->api, reason))
        return false;
    library->version = library->api.cudnnGetVersion();
    return true;
}

bool succeeds(attempt *trying, const char *step, cudnnStatus_t status)
{
    if (status && !trying->status) {
        char account[sizeof trying->reason.text / 2] = "";
        trying->library->api.cudnnGetLastErrorString(account, sizeof account);
        snprintf(trying->reason.text, sizeof trying->reason.text, "%s gave %s%s%s", step,
                 trying->library->api.cudnnGetErrorString(status), *account ? ": " : "", account);
        trying->status = status;
    }
    return !trying->status;
}

descriptor create_descriptor(attempt *trying, cudnnBackendDescriptorType_t type)
{
    descriptor made = NULL;
    if (trying->status || !succeeds(trying, "cudnnBackendCreateDescriptor",
                                    trying->library->api.cudnnBackendCreateDescriptor(type, &made)))
        return NULL;
    return made;
}

descriptor build_descriptor(attempt *trying, cudnnBackendDescriptorType_t type, const char *what,
                            const attribute *attributes, size_t count)
{
    const cudnn_context *library = trying->library;
    descriptor made = create_descriptor(trying, type);
    for (const attribute *next = attributes; !trying->status && next < attributes + count; next++)
        if (next->count)
            succeeds(trying, what,
                     library->api.cudnnBackendSetAttribute(made, next->name, next->type,
                                                           next->count, next->values));
    if (!trying->status && succeeds(trying, what, library->api.cudnnBackendFinalize(made)))
        return made;
    destroy_descriptor(library, made);
    return NULL;
}

void destroy_descriptor(const cudnn_context *library, descriptor destroyed)
{
    attempt trying = {.library = library};
    if (destroyed && !succeeds(&trying, "cudnnBackendDestroyDescriptor",
                               library->api.cudnnBackendDestroyDescriptor(destroyed)))
        library->shared.device.host->log(SINGA_LOG_WARNING, "%s", trying.reason.text);
}

descriptor keep_part(plan *owner, descriptor part)
{
    owner->parts[owner->part_count++] = part;
    return part;
}

void destroy_plan(const cudnn_context *library, plan *made)
{
    destroy_descriptor(library, made->execution);
    while (made->part_count > 0)
        destroy_descriptor(library, made->parts[--made->part_count]);
    *made = (plan){0};
}

/* A finalized descriptor cannot change, so each run has a variant pack of its own. That takes host
 * memory alone, which a capture allows. */
void execute_plan(attempt *trying, descriptor execution, const graph *described,
                  void *const *addresses, void *workspace, void *stream)
{
    int64_t numbers[MOST_TENSORS];
    const void *pointers[MOST_TENSORS];
    int count = 0;
    for (int number = 1; number <= described->tensor_count; number++) {
        const graph_tensor *tensor = &described->tensors[number];
        if (tensor->kind == VIRTUAL)
            continue;
        numbers[count] = number;
        pointers[count++] = tensor->kind == BY_VALUE ? &tensor->value : addresses[number];
    }
    const attribute attributes[] = {
        {CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, count, numbers},
        {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, count, pointers},
        {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1, &workspace},
    };
    const cudnn_context *library = trying->library;
    descriptor pack = build_descriptor(trying, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
                                       "a variant pack", attributes, LENGTH(attributes));
    if (pack &&
        succeeds(trying, "cudnnSetStream", library->api.cudnnSetStream(library->handle, stream)))
        succeeds(trying, "cudnnBackendExecute",
                 library->api.cudnnBackendExecute(library->handle, execution, pack));
    destroy_descriptor(library, pack);
}
