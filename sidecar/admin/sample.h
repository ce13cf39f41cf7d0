/* sample: the made-up event that `knell route` shows and `knell send` delivers. */
#ifndef KNELL_ADMIN_SAMPLE_H
#define KNELL_ADMIN_SAMPLE_H
#include "event/key_event.h"

/* As if it happened now, with every field that a real one of its type has. type NULL is an expiry.
 * The result points into the arguments, and has no source yet. */
struct event_fields sample_event(const char *type, int db, struct bytes key, struct bytes value);
#endif
