/* placement: which core the store thread runs on. Loop thread only.
 *
 * A commit of a few dozen small writes is three short runs between waits for the disk. On a machine
 * with two cores those keep the second from looking idle, so Linux runs the loop and a local client
 * in turns on the first. Committing on the loop's core leaves the client the other one. Under any
 * other load, and with more cores, Linux chooses well. */
#ifndef KNELL_STORE_PLACEMENT_H
#define KNELL_STORE_PLACEMENT_H
#include <pthread.h>

struct changes;

struct placement {
    pthread_t thread;
    int core;
    int misfits; /* Commits in a row that wanted another core. */
};

void placement_start(struct placement *placement, pthread_t thread);
void placement_suit(struct placement *placement, const struct changes *next);
#endif
