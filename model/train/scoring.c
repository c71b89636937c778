/* Scoring a split of a data set. Each rank takes its share, and all get the result. */
#include "metric/metric.h"
#include "parallel/parallel.h"
#include "trainer.h"

singa_loader *scoring_loader(singa_scope *scope, const singa_trainer *trainer,
                             const singa_dataset *data, singa_dataset_split split)
{
    singa_loader_options options = SINGA_LOADER_DEFAULTS;
    options.batch_size = trainer->recipe.batch_size;
    options.shuffle = false;
    options.augment = false;
    options.rank = trainer->rank;
    options.ranks = trainer->ranks;
    return singa_loader_create(scope, data, split, &options);
}

const singa_scores *score_split(singa_scope *scope, singa_trainer *trainer, singa_loader *loader,
                                singa_scores *scores, const atomic_bool *stop)
{
    enum { SAMPLES = RESULT_COUNT, STOPS, SUM_COUNT };
    _Static_assert((int)SUM_COUNT <= (int)MOST_SUMS, "the ranks must be able to add them");
    if (!loader)
        return NULL;
    double sums[SUM_COUNT] = {0};
    for (int64_t index = 0; index < singa_loader_batches(loader) && !failed(scope); index++) {
        if (stop && *stop) {
            sums[STOPS] = 1;
            break;
        }
        singa_batch batch = singa_loader_next(scope, loader);
        if (batch.size == 0)
            continue;
        struct readings readings = trainer_score(scope, trainer, batch);
        sums[SAMPLES] += (double)batch.size;
        for (int result = 0; result < RESULT_COUNT; result++)
            sums[result] += readings.at[result];
    }
    if (trainer->replica && team_share_error(scope, &trainer->replica->team))
        team_sum(scope, &trainer->replica->team, sums, SUM_COUNT);
    if (failed(scope) || sums[STOPS] > 0)
        return NULL;
    *scores = (singa_scores){(int64_t)sums[SAMPLES], sums[RESULT_LOSS] / sums[RESULT_WEIGHT],
                             sums[RESULT_CORRECT] / sums[RESULT_COUNTED]};
    return scores;
}

static singa_loader *begin_scoring(singa_scope *scope, singa_trainer *trainer,
                                   const singa_dataset *data, singa_dataset_split split)
{
    if (trainer->replica)
        agree_on_data(scope, &trainer->replica->team, data);
    replica_settle(scope, trainer->replica);
    return scoring_loader(scope, trainer, data, split);
}

const singa_scores *singa_evaluate(singa_scope *scope, singa_trainer *trainer,
                                   const singa_dataset *data, singa_dataset_split split)
{
    if (!present(scope, trainer, "trainer") || !present(scope, data, "data set"))
        return NULL;
    singa_loader *loader = begin_scoring(scope, trainer, data, split);
    const singa_scores *scores = score_split(scope, trainer, loader, &trainer->scores, NULL);
    singa_loader_destroy(loader);
    return scores;
}

singa_status singa_evaluate_metrics(singa_scope *scope, singa_trainer *trainer,
                                    const singa_dataset *data, singa_dataset_split split,
                                    singa_metrics *metrics)
{
    if (!present(scope, trainer, "trainer") || !present(scope, data, "data set") ||
        !present(scope, metrics, "set of metrics"))
        return singa_scope_status(scope);
    singa_loader *loader = begin_scoring(scope, trainer, data, split);
    singa_metrics *own = trainer->replica ? metrics_like(scope, metrics) : NULL;
    for (int64_t index = 0; !failed(scope) && index < singa_loader_batches(loader); index++) {
        singa_batch batch = singa_loader_next(scope, loader);
        if (batch.size > 0)
            trainer_measure(scope, trainer, batch, own ? own : metrics);
    }
    if (own && team_share_error(scope, &trainer->replica->team))
        metrics_merge(scope, trainer->replica->team.comm, metrics, own);
    singa_metrics_destroy(own);
    singa_loader_destroy(loader);
    return singa_sync(scope);
}
