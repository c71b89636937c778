/* A tensor with more elements than 32 bits can count. */
#include "arrays.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* 0 where the system does not say. */
static int64_t available_bytes(void)
{
    static const char key[] = "MemAvailable:";
    FILE *file = fopen("/proc/meminfo", "r");
    if (!file)
        return 0;
    int64_t kibibytes = 0;
    char line[128];
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, key, strlen(key)) == 0)
            kibibytes = strtoll(line + strlen(key), NULL, 10);
    }
    fclose(file);
    return kibibytes * 1024;
}

static void fill_max_and_sum_reach_the_last_element(void)
{
    const int64_t count = (INT64_C(1) << 31) + 77;
    if (tap_is_quick()) {
        tap_skip("too slow for a quick run");
        return;
    }
    if (available_bytes() < INT64_C(6) << 30) {
        tap_skip("this machine has less than 6 GiB of memory available");
        return;
    }
    singa_tensor *x = singa_full(scope, SINGA_UINT8, SINGA_SHAPE(count), 3);
    CHECK_EQUAL(singa_tensor_count(x), count);
    CHECK_NEAR(singa_item(scope, singa_select(scope, x, 0, count - 1)), 3, 0);
    singa_assign(scope, singa_select(scope, x, 0, count - 2), singa_scalar(scope, 200));
    CHECK_NEAR(singa_item(scope, singa_max(scope, x, SINGA_ALL_AXES, false)), 200, 0);
    CHECK_NEAR(singa_item(scope, singa_sum(scope, x, SINGA_ALL_AXES, false)),
               (double)(3 * (count - 1) + 200), 0);
}

int main(void)
{
    RUN_IN_SCOPE(fill_max_and_sum_reach_the_last_element);
    return tap_finish();
}
