/* strands: sorts keys by a hash of their tag, and tells which strands lead to a common destination.
 * Only those have to fire in order of deadline among each other. One thread. */
#ifndef KNELL_ROUTE_STRANDS_H
#define KNELL_ROUTE_STRANDS_H
#include "timers/timers.h"

struct settings;

/* For expiries, from whichever source. */
struct strands {
    strand_set
        bundle_of[TIMERS_STRANDS]; /* Each with all that it is tied to, however indirectly. */
    strand_set *feeding;           /* By destination: its bundle, or none. */
};

unsigned strand_of_key(struct bytes key);
void strands_tie(struct strands *strands, const struct settings *settings); /* Anew. */
strand_set strands_bundle(const struct strands *strands, strand_set some);  /* With their ties. */
void strands_free(struct strands *strands);
#endif
