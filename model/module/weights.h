/* Matching an archive's tensors to a module's. */
#ifndef SINGA_MODEL_WEIGHTS_H
#define SINGA_MODEL_WEIGHTS_H

#include <singa/io.h>
#include <singa/module.h>

/* Gives a declared module its tensors, which must be exactly the archive's. They are compared
 * first, so a description can claim no more memory than its file holds. Errors name `path`. */
singa_status weights_realize(singa_scope *scope, singa_module *module, singa_archive *archive,
                             const char *path);

#endif
