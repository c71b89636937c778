/* The cpu plugin's kernels with 16 generic lanes, which stand in for AVX-512 on any machine. */
#include "../support/tap.h"
#include "driver.h"

#include <stdlib.h>

int main(void)
{
    use_plugins_in("plugins/generic16");
    unsetenv("SINGA_CPU_ISA");
    run_conformance((setup){"on 16 lanes", "cpu", "generic16", .threads = 3, .round = 6,
                            .strict = true, .native = EVERY_OP});
    return tap_finish();
}
