/* cpd_tensor DRAWS SIZE... prints a sparse tensor of counted events as FROSTT text. As in ratings
 * and logs, a few indices of each mode take most of the events. No slice is empty. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_MODES = 8 };

typedef struct mode {
    int64_t size;
    int64_t stride;
    int32_t *by_popularity; /* the index at each place */
    int32_t *numbers;       /* marks the indices that were drawn, and then numbers them */
} mode;

static void *must_allocate(int64_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (!memory) {
        perror("cpd_tensor");
        exit(EXIT_FAILURE);
    }
    return memory;
}

static void shuffle_indices(mode *axis)
{
    axis->by_popularity = must_allocate(axis->size, sizeof(int32_t));
    axis->numbers = must_allocate(axis->size, sizeof(int32_t));
    for (int32_t index = 0; index < axis->size; index++) {
        int64_t place = (int64_t)(drand48() * (index + 1));
        axis->by_popularity[index] = axis->by_popularity[place];
        axis->by_popularity[place] = index;
    }
}

/* A fourth power gives the first sixteenth of the places half of the events. */
static int64_t draw_cell(mode *modes, int order)
{
    int64_t cell = 0;
    for (mode *axis = modes; axis < modes + order; axis++) {
        int32_t index = axis->by_popularity[(int64_t)(pow(drand48(), 4) * (double)axis->size)];
        axis->numbers[index] = 1;
        cell += index * axis->stride;
    }
    return cell;
}

static int compare_cells(const void *first, const void *second)
{
    int64_t a = *(const int64_t *)first;
    int64_t b = *(const int64_t *)second;
    return (a > b) - (a < b);
}

static void print_cells(const mode *modes, int order, const int64_t *cells, int64_t count)
{
    int64_t events = 0;
    for (int64_t at = 0; at < count; at++) {
        events++;
        if (at + 1 < count && cells[at + 1] == cells[at])
            continue;
        for (const mode *axis = modes; axis < modes + order; axis++)
            printf("%" PRId32 " ", axis->numbers[cells[at] / axis->stride % axis->size]);
        printf("%.6g\n", 1 + log((double)events));
        events = 0;
    }
}

int main(int argc, char **argv)
{
    int order = argc - 2;
    int64_t draws = order >= 2 && order <= MOST_MODES ? strtoll(argv[1], NULL, 10) : 0;
    mode modes[MOST_MODES] = {0};
    int64_t stride = 1;
    for (int index = order - 1; index >= 0 && draws > 0; index--) {
        modes[index] = (mode){.size = strtoll(argv[2 + index], NULL, 10), .stride = stride};
        if (modes[index].size < 1 || modes[index].size > INT32_MAX ||
            __builtin_mul_overflow(stride, modes[index].size, &stride))
            draws = 0;
    }
    if (draws < 1) {
        fputs("usage: cpd_tensor DRAWS SIZE SIZE..., with a product below 2^63\n", stderr);
        return EXIT_FAILURE;
    }
    srand48(1);
    for (int index = 0; index < order; index++)
        shuffle_indices(&modes[index]);
    int64_t *cells = must_allocate(draws, sizeof *cells);
    for (int64_t at = 0; at < draws; at++)
        cells[at] = draw_cell(modes, order);
    qsort(cells, draws, sizeof *cells, compare_cells);
    for (mode *axis = modes; axis < modes + order; axis++)
        for (int64_t index = 1; index < axis->size; index++)
            axis->numbers[index] += axis->numbers[index - 1];
    print_cells(modes, order, cells, draws);
    free(cells);
    for (mode *axis = modes; axis < modes + order; axis++) {
        free(axis->by_popularity);
        free(axis->numbers);
    }
    return fflush(stdout) == 0 && !ferror(stdout) ? EXIT_SUCCESS : EXIT_FAILURE;
}
