/* Learning-rate schedules, and the warm-up before them. */
#include "optim.h"
#include "support.h"

#include <math.h>

/* A schedule's factor on the rate, so many steps after the warm-up. `length` is NaN if unknown,
 * which makes the factor NaN for exactly those schedules that need it. */
struct schedule {
    const char *name;
    double (*factor)(const singa_recipe *recipe, double step, double length);
};

static double constant(const singa_recipe *recipe, double step, double length)
{
    (void)recipe;
    (void)step;
    (void)length;
    return 1;
}

static double decay_period(const singa_recipe *recipe, double length)
{
    return recipe->decay_steps > 0 ? (double)recipe->decay_steps : ceil(length / 3);
}

static double stepped(const singa_recipe *recipe, double step, double length)
{
    return pow(recipe->decay, floor(step / decay_period(recipe, length)));
}

static double exponential(const singa_recipe *recipe, double step, double length)
{
    return pow(recipe->decay, step / decay_period(recipe, length));
}

static double cosine(const singa_recipe *recipe, double step, double length)
{
    (void)recipe;
    return (1 + cos(M_PI * fmin(step, length) / length)) / 2;
}

static const struct schedule schedules[] = {
    {"constant", constant},
    {"step", stepped},
    {"exponential", exponential},
    {"cosine", cosine},
};

const struct catalog schedule_catalog = CATALOG("schedule", schedules);

double schedule_rate(singa_scope *scope, const singa_recipe *recipe, int64_t step)
{
    const struct schedule *schedule = catalog_find(scope, &schedule_catalog, recipe->schedule);
    if (!schedule)
        return NAN;
    double steps = recipe->steps < 0 ? NAN : (double)recipe->steps;
    bool is_share = recipe->warmup > 0 && recipe->warmup < 1;
    double warmup = round(is_share ? recipe->warmup * steps : recipe->warmup);
    double length = steps <= warmup ? 1 : steps - warmup;

    double factor = schedule->factor(recipe, fmax((double)step - warmup, 0), length);
    if (isnan(factor) || isnan(warmup)) {
        singa_fail(scope, SINGA_ERROR_ARGUMENT,
                   "the %s depends on the length of the run; set the recipe's steps",
                   isnan(warmup) ? "warm-up" : "schedule");
        return NAN;
    }
    return recipe->rate * ((double)step < warmup ? ((double)step + 1) / warmup : factor);
}

double singa_scheduled_rate(singa_scope *scope, const singa_recipe *recipe, int64_t step)
{
    singa_recipe checked;
    if (step < 0)
        singa_fail(scope, SINGA_ERROR_ARGUMENT, "a schedule has no negative steps");
    recipe_read(scope, &checked, recipe);
    return schedule_rate(scope, &checked, step);
}
