/* What the library's files know of an environment. It never changes once it is open. */
#ifndef SINGA_PRIM_ENVIRONMENT_H
#define SINGA_PRIM_ENVIRONMENT_H

#include "failure.h"

struct singa_prim_environment {
    cl_device_id device;
    cl_context context;
    cl_command_queue queue;
    singa_prim_capabilities capabilities;
    singa_prim_path path;
    bool uses_disk_cache;
};

/* Whether it predates OpenCL 1.2. Its driver may then lack functions that the loader would call. */
bool prim_is_too_old(cl_device_id device);

/* The device that the options' platform, type and index pick: from their context, if any. */
singa_prim_status prim_choose_device(const singa_prim_environment_options *options,
                                     cl_device_id *device);

/* Whether the queue is in order, and of the environment's context and device. */
singa_prim_status prim_check_queue(const singa_prim_environment *environment,
                                   cl_command_queue queue);

#endif
