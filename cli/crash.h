/* Last words, for when a plugin crashes, exits, or hangs until the user ends the program. */
#ifndef SINGA_CLI_CRASH_H
#define SINGA_CLI_CRASH_H

#include <singa/types.h>

/* Call this before a plugin is loaded, so that the plugin's own handlers come first.
 * `speaks_tap` adds a line for a TAP reader to standard output. */
void crash_watch(bool speaks_tap);

/* Sets the lines that go to standard error if the program ends now. "" stands for none. */
void crash_expect(const char *lines);

#endif
