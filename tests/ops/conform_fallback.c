/* With fallback allowed, every case must be served: on cpu, and on a plugin with base ops alone,
 * where each composite is its decomposition. */
#include "../support/tap.h"
#include "driver.h"

int main(void)
{
    use_plugins_in("tests/plugins/example");
    run_conformance((setup){"with fallback on cpu", "cpu", .threads = 2, .round = 7});
    run_conformance(
        (setup){"from base ops", "example", .threads = 1, .round = 8, .native = BASE_OPS_ALONE});
    return tap_finish();
}
