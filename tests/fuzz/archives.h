/* What the targets for files of named tensors share. */
#ifndef SINGA_TESTS_FUZZ_ARCHIVES_H
#define SINGA_TESTS_FUZZ_ARCHIVES_H

#include "fuzz.h"

/* Loads every entry of a file in memory, and requires verifying to agree with loading. */
bool read_archive(singa_scope *scope, blob file);

#endif
