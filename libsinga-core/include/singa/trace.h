/* Following all the calls of a scope, which is how a model is exported. */
#ifndef SINGA_TRACE_H
#define SINGA_TRACE_H

#include <singa/extend.h>

SINGA_BEGIN_DECLARATIONS

/* A tracer is shown every successful call, even one that has no inputs or writes in place, but none
 * of the ops that a call decomposes into, and none of its own. singa_detach is shown as a RESHAPE.
 * It may call singa_fail. A scope has one tracer at a time, and NULL removes it. */
typedef void (*singa_tracer)(singa_scope *scope, const singa_call *call, void *user);
SINGA_API void singa_scope_set_tracer(singa_scope *scope, singa_tracer tracer, void *user);

SINGA_END_DECLARATIONS

#endif
