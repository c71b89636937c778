/* What the tests of sparse tensors' files share. */
#ifndef SINGA_TESTS_SPARSE_H
#define SINGA_TESTS_SPARSE_H

#include "../io/files.h"
#include "../support/tap.h"

#include <singa/extend.h>
#include <singa/nonzeros.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern singa_scope *scope; /* with several threads */

static inline const char *write_text(const char *path, const char *text)
{
    return write_file(path, blob_of(text, strlen(text)));
}

static inline int64_t index_of(const singa_nonzeros *x, int mode, int64_t entry)
{
    return x->indices[mode] ? x->indices[mode][entry] : x->wide_indices[mode][entry];
}

void run_forms(void);
void run_writing(void);
void run_random(singa_comm *world);

#endif
