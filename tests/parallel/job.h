/* What the tests of training on several ranks share. Every rank runs every test. */
#ifndef SINGA_TESTS_PARALLEL_JOB_H
#define SINGA_TESTS_PARALLEL_JOB_H

#include "../support/tap.h"

#include <singa/singa.h>

enum { SIDE = 6, CLASSES = 4, TEST_SAMPLES = 19 };

extern singa_scope *scope;
extern singa_comm *world;
extern int rank;
extern int ranks;

/* The same on every rank. The targets are classes, or else CLASSES values. */
singa_dataset *make_data(int64_t samples, bool has_classes);

typedef singa_module *net_maker(void);
singa_module *plain_net(void); /* wide enough for several buckets */
singa_module *small_net(void);
singa_module *noisy_net(void); /* with dropout, and batch norm over [N, C] */

/* A dozen steps of SGD with momentum, on the whole job. */
singa_recipe job_recipe(void);

/* On several ranks each starts from other weights, and only rank 0's are those of a lone run. */
struct run {
    singa_module *model;
    singa_trainer *trainer;
};
struct run run_begin(net_maker *make, singa_recipe recipe);
void run_end(struct run run);

/* The largest difference in any parameter or buffer. */
double distance(const singa_module *first, const singa_module *second);
/* Whether all ranks hold the same values. */
bool is_shared(singa_tensor *tensor);
bool is_shared_model(const singa_module *model);

void test_plain(void);
void test_overlap(void);
void test_modes(void);
void test_resuming(void);

#endif
