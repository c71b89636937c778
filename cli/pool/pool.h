/* The actions of singa pool, and the --pool of other commands. */
#ifndef SINGA_CLI_POOL_H
#define SINGA_CLI_POOL_H

#include "command.h"

#include <singa/pool.h>

extern const command pool_put_command, pool_get_command, pool_list_command, pool_check_command;

/* For --pool: one of the usual size is made if there is none. NULL if `path` is. */
singa_pool *open_or_create_pool(singa_scope *scope, const char *path);

/* Opens the pool that the operand names, does the work, and returns the exit status. */
int with_pool(const invocation *call,
              void (*work)(singa_scope *scope, singa_pool *pool, const invocation *call));

extern const char *const tier_names[];
json_t *json_of_object(const singa_pool_object *object);
/* Shows the object without opening it, which may be damaged. It is an error if there is none. */
void visit_named(singa_scope *scope, singa_pool *pool, const invocation *call, const char *name,
                 singa_pool_visitor visit, void *user);
/* One line, or a JSON object. */
void report_object(singa_scope *scope, singa_pool *pool, const invocation *call, const char *name);
void report_usage(singa_scope *scope, singa_pool *pool, const invocation *call);

#endif
