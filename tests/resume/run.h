/* What the tests of checkpoints share: a run that can be stopped, saved and made anew. */
#ifndef SINGA_TESTS_RESUME_RUN_H
#define SINGA_TESTS_RESUME_RUN_H

#include "../io/files.h"
#include "../model/fixture.h"

#define NEWEST "checkpoint"
#define PREVIOUS NEWEST SINGA_CHECKPOINT_PREVIOUS

enum { MAX_STEPS = 100 };

struct run {
    singa_module *net;
    singa_trainer *trainer;
    singa_checkpoint checkpoint;
    int64_t stop_at; /* the step after which the callback stops, or 0 */
    int64_t calls;
    double losses[MAX_STEPS + 1];            /* by step */
    double validation_losses[MAX_STEPS + 1]; /* by epoch */
};

/* Twenty steps with a warm-up and a cosine schedule, in batches of 16. */
singa_recipe twenty_steps(const char *optimizer);

/* Takes over the net. */
struct run run_begin(singa_module *net, const singa_recipe *recipe, const singa_dataset *data);
/* To that step, or with 0 to the end. After an error the report is all zeros. */
singa_trainer_report run_until(struct run *run, int64_t step);
void run_save(const struct run *run);
bool run_load(const struct run *run);
void run_end(const struct run *run);

void test_bits(void);
void test_best(void);
void test_damage(void);
void test_background(void);
void test_upgrades(void);

#endif
