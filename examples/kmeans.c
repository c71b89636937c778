/* k-means by Lloyd's algorithm, on points scattered round the corners of a square. One round is
 * recorded as a plan, and replayed. */
#include <singa/singa.h>
#include <stdio.h>

enum { CLUSTERS = 4, POINTS = 4000, ROUNDS = 20 };

static singa_tensor *draw_points(singa_scope *scope)
{
    const float corners[CLUSTERS][2] = {{-5, -5}, {-5, 5}, {5, -5}, {5, 5}};
    singa_tensor *homes =
        singa_tensor_from(scope, SINGA_FLOAT32, SINGA_SHAPE(CLUSTERS, 2), corners);
    homes = singa_tile(scope, homes, SINGA_SHAPE(POINTS / CLUSTERS, 1));
    return singa_add(scope, homes, singa_randn(scope, SINGA_FLOAT32, SINGA_SHAPE(POINTS, 2)));
}

/* points [N, D], centres [K, D] -> [N, K] */
static singa_tensor *distances(singa_scope *scope, singa_tensor *points, singa_tensor *centres)
{
    singa_tensor *gaps = singa_sub(scope, singa_unsqueeze(scope, points, 1), centres);
    return singa_norm(scope, gaps, 2, SINGA_AXES(-1), false);
}

/* Each new centre is the point that lies farthest from those before it. */
static singa_tensor *first_centres(singa_scope *scope, singa_tensor *points)
{
    singa_tensor *centres = singa_slice(scope, points, 0, 0, 1, 1);
    for (int count = 1; count < CLUSTERS; count++) {
        singa_tensor *gaps =
            singa_min(scope, distances(scope, points, centres), SINGA_AXES(1), false);
        singa_tensor *next =
            singa_index_select(scope, points, 0, singa_argmax(scope, gaps, 0, true));
        centres = singa_concat(scope, (singa_tensor *[]){centres, next}, 2, 0);
    }
    return centres;
}

/* Moves each centre to the mean of the points nearest to it, if it has any. */
static void move_centres(singa_scope *scope, singa_tensor *points, singa_tensor *centres)
{
    singa_tensor *nearest = singa_argmin(scope, distances(scope, points, centres), 1, false);
    singa_tensor *members =
        singa_cast(scope, singa_one_hot(scope, nearest, CLUSTERS), SINGA_FLOAT32);
    members = singa_transpose(scope, members, 0, 1);
    singa_tensor *counts = singa_sum(scope, members, SINGA_AXES(1), true);
    singa_tensor *means = singa_div(scope, singa_matmul(scope, members, points), counts);
    singa_tensor *has_points = singa_gt(scope, counts, singa_scalar(scope, 0));
    singa_assign(scope, centres, singa_where(scope, has_points, means, centres));
}

int main(void)
{
    singa_scope *scope = singa_scope_create(NULL);
    singa_tensor *points = draw_points(scope);
    singa_tensor *centres = first_centres(scope, points);

    singa_recording_begin(scope);
    move_centres(scope, points, centres);
    singa_plan *plan = singa_recording_end(scope, NULL);
    for (int round = 0; round < ROUNDS; round++)
        singa_replay(scope, plan);
    singa_plan_destroy(plan);

    float found[CLUSTERS][2];
    if (singa_read(scope, centres, found, sizeof found) == SINGA_OK)
        for (int cluster = 0; cluster < CLUSTERS; cluster++)
            printf("centre %5.2f %5.2f\n", found[cluster][0], found[cluster][1]);

    int failed = singa_scope_status(scope) != SINGA_OK;
    if (failed)
        fprintf(stderr, "%s\n", singa_scope_error(scope));
    singa_scope_destroy(scope);
    return failed;
}
