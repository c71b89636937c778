/* The folder that --out names, and the files that a run leaves in it. */
#ifndef SINGA_CLI_RUN_FOLDER_H
#define SINGA_CLI_RUN_FOLDER_H

#include <singa/checkpoint.h>

/* Little to lose, while even gigabytes of state cost a few percent of the time. */
enum { SECONDS_BETWEEN_CHECKPOINTS = 300 };

typedef enum run_file {
    RUN_MODEL,
    RUN_METRICS,
    RUN_CURVES,
    RUN_CHECKPOINT,
    RUN_PREVIOUS_CHECKPOINT,
    RUN_NEXT_CHECKPOINT,
    RUN_FILE_COUNT
} run_file;

typedef struct run_folder {
    const char *path;
    char *files[RUN_FILE_COUNT];
    int descriptor; /* holds the lock */
    bool was_created;
    bool had_checkpoint;
} run_folder;

/* The caller frees it. */
char *run_folder_path(const char *folder, run_file file);

/* Fails if writing `output` would replace `input`. */
void protect_input(singa_scope *scope, const char *input, const char *output);
/* The same for each file of a run in that folder. */
void protect_input_from_run(singa_scope *scope, const char *input, const char *folder);

/* Creates the folder, keeps other runs out of it, and makes sure that its files can be written. An
 * earlier run's need `overwrite`, or `resume` and a checkpoint. Release it after an error too. */
run_folder run_folder_claim(singa_scope *scope, const char *path, bool overwrite, bool resume);
/* The same rule for `earlier`, a file of another name that the folder holds. */
void run_folder_protect(singa_scope *scope, const run_folder *folder, const char *earlier,
                        bool overwrite, bool resume);
/* Only its names, for a rank that writes nothing. */
run_folder run_folder_name(const char *path);
/* Removes the folder if claiming created it and it is still empty. */
void run_folder_release(run_folder *folder);

#endif
