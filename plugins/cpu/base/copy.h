/* A threaded copy between two operands, for the kernels that need one as a step. */
#ifndef SINGA_CPU_COPY_H
#define SINGA_CPU_COPY_H

#include "walk.h"

typedef struct copy_plan {
    walk elements; /* of the destination, then the source */
    bool transposes;
    int slices;
} copy_plan;

copy_plan plan_copy(const cpu_device *device, const singa_operand *to, const singa_operand *from);
void copy_operand(const cpu_device *device, const copy_plan *plan, void *to, const void *from);

#endif
