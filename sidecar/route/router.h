/* router: gives what a source saw to the outbox, by the first route that takes it. Loop thread
 * only. */
#ifndef KNELL_ROUTE_ROUTER_H
#define KNELL_ROUTE_ROUTER_H
#include "route/rules.h"
#include "route/strands.h"

struct outbox;
struct router;
struct store;

struct router *router_create(struct store *store, struct outbox *outbox, struct settings *settings);
void router_destroy(struct router *router); /* Accepts NULL. */
void router_configure(struct router *router, struct settings *settings);

/* The route for an event, going by its source, type, db and key; or NULL. A presumed expiry takes
 * the route of an expiry. Valid until the next router_configure. */
const struct route_settings *router_find(struct router *router, const struct event_fields *fields);
/* Whether any route of the source lists more than `expired` and `gap`: a quick way out for writes.
 */
bool router_forwards(const struct router *router, struct bytes source);
/* The strands that have to fire in one order with these, themselves included. */
strand_set router_bundle(const struct router *router, strand_set some);
/* The bundles whose every destination is sated: see outbox_is_sated. */
strand_set router_sated(const struct router *router);

/* Routes one event: to the outbox, to the dead letters (no route, presumed: hold), or to the
 * history alone. Fills in route and prefix_bytes, and leaves out a value that is not wanted.
 * With a zero id, the event gets a new one and waits until its own record is durable; otherwise it
 * waits for the record numbered reveals. A gap goes to each route that lists it, under new ids. */
void router_dispatch(struct router *router, struct event_fields *fields, uint64_t reveals);
/* The same, but into the dead letters of the route's destinations. */
void router_hold(struct router *router, struct event_fields *fields, const char *reason,
                 const char *detail);
/* The event that a route would send, for `knell send`. The caller releases it. */
struct key_event *router_shape(struct router *router, const struct route_settings *route,
                               struct event_fields *fields);

uint64_t router_matched(const struct router *router, size_t route_index); /* In this run. */
uint64_t router_unrouted(const struct router *router);                    /* Expiries only. */
#endif
