/* What the manual's fragments of C take for granted. A page that needs something else has a file
 * of its own here, under its name. */
#include <singa/dlpack.h>
#include <singa/nonzeros.h>
#include <singa/singa.h>

#include <stdio.h>
#include <stdlib.h>

extern singa_scope *scope;
extern singa_tensor *x, *labels, *target, *weight, *weights, *gradients, *tokens, *mask, *types;
extern singa_module *net, *model;
extern singa_recipe recipe;
extern singa_trainer *trainer;
extern singa_optimizer *optimizer;
extern singa_dataset *data;
extern singa_checkpoint checkpoint;
extern singa_comm *comm;
extern singa_message message;
extern singa_pool *pool;
extern const char *path;

bool save_sometimes(void *user, const singa_progress *progress);
bool snapshot_sometimes(void *user, const singa_progress *progress);
