/* The importer, on models that the tests build: bad ones, running them, and fine-tuning them. */
#include "config.h"
#include "message.h"

#ifdef HAVE_PROTOBUF
static const bool has_importer = true;
#else
static const bool has_importer = false;
#endif

static void says_what_to_install(void)
{
    CHECK_REFUSED(classifier(), SINGA_ERROR_UNSUPPORTED, "libprotobuf-c-dev");
    tap_skip("the rest needs protobuf-c");
}

int main(void)
{
    enter_scratch_folder();
    if (has_importer) {
        test_damage();
        test_rewriting();
        test_running();
        test_tensor_ops();
        test_tuning();
    } else {
        TEST(says_what_to_install);
    }
    return tap_finish();
}
