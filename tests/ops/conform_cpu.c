/* The cpu plugin's own kernels, for each instruction set, on one thread and on three. */
#include "../support/tap.h"
#include "driver.h"

#include <stdio.h>
#include <stdlib.h>

#ifdef __aarch64__
static const char *const instruction_sets[] = {"neon"};
#else
static const char *const instruction_sets[] = {"baseline", "avx2", "avx512"};
#endif

int main(void)
{
    int round = 0;
    for (size_t index = 0; index < sizeof instruction_sets / sizeof *instruction_sets; index++) {
        const char *name = instruction_sets[index];
        setenv("SINGA_CPU_ISA", name, true);
        for (int threads = 1; threads <= 3; threads += 2) {
            char label[64];
            snprintf(label, sizeof label, "on %s, threads %d", name, threads);
            run_conformance((setup){label, "cpu", name, threads, round++, true, EVERY_OP});
        }
    }
    return tap_finish();
}
