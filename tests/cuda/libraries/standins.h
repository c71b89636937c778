/* Puts the stand-ins in the place of NVIDIA's libraries, and has the checks that suit them all. */
#ifndef SINGA_TESTS_STANDINS_H
#define SINGA_TESTS_STANDINS_H

#include "requests.h"
#include "standin/standin.h"

/* A library that is loaded already answers for its soname, so the layer then finds this one.
 * Returns its state. */
standin *use_standin(const char *file);

/* Makes each of the stand-in's calls in turn fail, from the library's start to a run's end. Each
 * time, either nothing is amiss or a message has `name` in it, and nothing leaks. Returns a bit for
 * each status that `prepare` gave. */
unsigned check_every_failure(const nvidia_library *library, standin *state, const offer *call,
                             int failure, const char *name);

/* Runs one kernel from several threads, each on a stream of its own. */
void check_threads(const client *shared, standin *state, const offer *call);

#endif
