#include "store/placement.h"

#include <sched.h>

#include "store/changes.h"

enum { ANYWHERE = -1, LIGHT_BYTES = 16 * 1024, MISFITS_TO_MOVE = 3 };

void placement_start(struct placement *placement, pthread_t thread)
{
    *placement = (struct placement){.thread = thread, .core = ANYWHERE};
}

void placement_suit(struct placement *placement, const struct changes *next)
{
    bool follows = next->next_sequence - next->first_sequence >= CROWDED_RECORDS &&
                   changes_bytes(next) < LIGHT_BYTES && !next->jobs;
    int core = follows ? sched_getcpu() : ANYWHERE;
    placement->misfits = core == placement->core ? 0 : placement->misfits + 1;
    if (placement->misfits < MISFITS_TO_MOVE)
        return;
    placement->misfits = 0;

    cpu_set_t cores; /* The loop's, which an operator may have changed. */
    if (sched_getaffinity(0, sizeof cores, &cores) != 0 || CPU_COUNT(&cores) != 2)
        return;
    if (core != ANYWHERE) {
        CPU_ZERO(&cores);
        CPU_SET(core, &cores);
    }
    pthread_setaffinity_np(placement->thread, sizeof cores, &cores);
    placement->core = core;
}
