/* SIGINT and SIGTERM during a run that can be saved. */
#ifndef SINGA_CLI_INTERRUPT_H
#define SINGA_CLI_INTERRUPT_H

#include <singa/train.h>

/* From now on the first signal stops the trainer, and a second ends the process at once. */
void interrupt_catch(singa_trainer *trainer);
/* For a run without a trainer, which gives NULL above and asks between its steps. */
bool interrupt_was_caught(void);
/* Call it before the trainer is destroyed. */
void interrupt_forget(void);
/* Ends the process by the signal that it caught, so that a script that runs it stops too. Returns
 * the usual exit status where a signal cannot, as in a container's first process. */
int interrupt_leave(void);

#endif
