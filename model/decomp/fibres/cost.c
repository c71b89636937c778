/* The setting that a job gets without timing. */
#include "tune.h"

enum { LEAST_FIBRE_LENGTH = 6 };

/* Shares one mode after another, while the fibres stay long. */
struct setting default_setting(singa_scope *scope, const struct job *job)
{
    struct setting setting = {0};
    for (int shared = 1; shared < count_modes(job->factors); shared++) {
        double fewest = (double)job->source->count / LEAST_FIBRE_LENGTH;
        mode_set before = setting.shared;
        for (int mode = 0; mode < SOURCE_MODES; mode++) {
            if (!(job->factors & ~before & MODE(mode)))
                continue;
            double fibres =
                count_distinct(scope, job->source, before | MODE(mode) | MODE(job->mode));
            if (fibres < fewest) {
                fewest = fibres;
                setting.shared = before | MODE(mode);
            }
        }
    }
    return setting;
}
