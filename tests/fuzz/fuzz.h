/* What a fuzz target is, and what it may call. docs/fuzzing.md says how to add one. */
#ifndef SINGA_TESTS_FUZZ_H
#define SINGA_TESTS_FUZZ_H

#include "../io/files.h"

typedef struct fuzz_target {
    const char *name;
    /* Parses one input, all of it, and returns whether it was accepted. It must free what it
     * makes, but for tensors and blobs. */
    bool (*run)(singa_scope *scope, blob input);
    /* Gives `add` a few small inputs that `run` accepts. */
    void (*seed)(singa_scope *scope, void (*add)(blob input));
    /* May change an input in place, to at most `room` bytes, in a way that keeps its structure.
     * Returns the new size, or 0 to leave it to libFuzzer. Or NULL. */
    size_t (*mutate)(blob input, size_t room, unsigned seed);
    const char *const *words; /* for the fuzzer to splice in, ending with NULL; or NULL */
    const char *backend;      /* of the scope; NULL for "none" */
    const char *absent;       /* why this build lacks the parser, or NULL */
    size_t longest;           /* the most bytes of an input worth trying; 0 for 4096 */
} fuzz_target;

/* ---- For the targets ---- */

/* Ends the program, with the scope's error if it has one, unless an invariant holds. */
#define FUZZ_REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
_Noreturn void fuzz_fail(const char *file, int line, const char *condition);

/* Whether the scope has no error. Otherwise clears it, and requires it to have had a message. */
bool fuzz_accepted(singa_scope *scope);

/* These last until the end of the input: a path in an empty scratch folder; the same, with that
 * content written and any folders made; a copy with a zero byte after it; and zeroed memory. */
const char *fuzz_path(const char *name);
const char *fuzz_file(const char *name, blob content);
char *fuzz_text(blob content);
void *fuzz_allocate(size_t bytes);

/* Take from the front of an input: a byte, or 0 if it is empty; or all before the next separator,
 * so that one input can stand for several files. */
#define FUZZ_SEPARATOR "\n====\n"
uint8_t fuzz_take_byte(blob *input);
blob fuzz_take_part(blob *input);

/* A tensor's values, which last until the end of the input. */
blob fuzz_values(singa_scope *scope, singa_tensor *tensor);
bool fuzz_same_tensors(singa_scope *scope, singa_tensor *a, singa_tensor *b);

/* ---- For the two programs ---- */

/* Ends with NULL. */
extern const fuzz_target *const fuzz_targets[];

bool fuzz_run(const fuzz_target *target, blob input);
void fuzz_seed(const fuzz_target *target, void (*add)(blob input));

#endif
