/* What the model tests share: a scope, small tensors, a small net and a data set that it can learn.
 */
#ifndef SINGA_TESTS_MODEL_FIXTURE_H
#define SINGA_TESTS_MODEL_FIXTURE_H

#include "../support/tap.h"
#include "../support/warnings.h"

#include <singa/extend.h>
#include <singa/singa.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Every test gets a fresh scope, and must end with no error and no tensor left alive. */
extern singa_scope *scope;
#define TEST(test) run_in_scope(#test, test)
void run_in_scope(const char *name, void (*test)(void));

/* A path in a folder that is removed at exit; valid until the next call. */
const char *scratch_path(const char *name);

/* A float32 tensor, uniform in [-1, 1]. */
singa_tensor *random_tensor(singa_shape shape);

enum { MAX_TEST_VALUES = 1024 };
struct values {
    int64_t count;
    double at[MAX_TEST_VALUES];
};
struct values values_of(singa_tensor *tensor);
struct values values_named(const singa_module *module, const char *name);

#define CHECK_VALUES(tensor, expected, tolerance)                                                  \
    check_values(__FILE__, __LINE__, (tensor), (expected), (tolerance))
bool check_values(const char *file, int line, singa_tensor *tensor, const struct values *expected,
                  double tolerance);

bool same_bits(singa_tensor *first, singa_tensor *second);
/* Whether the two have the same names, and the same bits under each. */
bool same_tensors(const singa_module *first, const singa_module *second);

/* A net with one of each layer, for the images below. One seed gives one net. */
enum { SIDE = 8, CLASSES = 3 };
singa_module *small_net(uint64_t seed, int64_t classes);

/* Noisy uint8 images [count, 1, SIDE, SIDE], in which the class picks a bright row. */
singa_batch striped_images(int64_t count);
singa_dataset *striped_dataset(int64_t train_count, int64_t test_count);

#endif
