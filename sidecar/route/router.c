#include "route/router.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"
#include "outbox/letters.h"
#include "outbox/outbox.h"
#include "store/history.h"
#include "store/store.h"

struct router {
    struct store *store;
    struct outbox *outbox;
    struct settings *settings;
    struct rules *rules;
    struct strands strands;
    uint64_t *matched; /* By route. */
    uint64_t unrouted;
};

/* How an event is handed on. With a reason, it becomes a dead letter. */
struct handover {
    uint64_t reveals;
    const char *reason;
    const char *detail;
};

static void remember_expiry(struct router *router, enum history_kind kind,
                            const struct event_fields *fields)
{
    if (!event_type_is_expiry(fields->type))
        return;
    history_add(router->store, &(struct history_entry){
                                   .kind = kind,
                                   .time_ms = clock_wall_ms(),
                                   .source = fields->source,
                                   .db = fields->db,
                                   .key = fields->key,
                                   .deadline_ms = fields->deadline_ms,
                                   .id = fields->id,
                                   .detail = fields->route,
                               });
}

static void hand_over(struct router *router, struct event_fields *fields,
                      const struct text_list *to, struct handover handover)
{
    if (event_id_equal(fields->id, (struct event_id){0})) {
        handover.reveals = store_next_sequence(router->store);
        fields->id = store_event_id(router->store, handover.reveals);
    }
    struct key_event *event = key_event_create(fields);
    if (handover.reason)
        outbox_add_dead(router->outbox, event, to, handover.reason, handover.detail);
    else
        outbox_add(router->outbox, event, to, handover.reveals);
    key_event_release(event);
}

static void follow(struct router *router, const struct route_settings *route,
                   const struct key_text *key, struct event_fields *fields,
                   struct handover handover)
{
    router->matched[route - router->settings->routes]++;
    route_shape(route, key, fields);
    if (route->to.count == 0)
        remember_expiry(router, HISTORY_DISCARDED, fields);
    else
        hand_over(router, fields, &route->to, handover);
}

/* A watched Redis is full of keys that are none of knell's business, so those leave no trace. */
static void leave_unrouted(struct router *router, const struct key_text *key,
                           struct event_fields *fields)
{
    if (!event_type_is_expiry(fields->type))
        return;
    router->unrouted++;
    if (!bytes_equal(fields->source, BYTES(SETTINGS_KEYSPACE_SOURCE)))
        return;
    route_shape(NULL, key, fields);
    if (rules_tag_looks_meant(router->rules, key->tag))
        hand_over(router, fields, &(struct text_list){0},
                  (struct handover){.reason = DEAD_NO_ROUTE, .detail = "no route takes this key"});
    else
        remember_expiry(router, HISTORY_UNROUTED, fields);
}

/* Each route's copy is an event of its own, so it needs an id of its own. */
static void announce_gap(struct router *router, const struct event_fields *fields,
                         struct handover handover)
{
    const struct key_text no_key = {0};
    for (size_t i = 0; i < router->settings->route_count; i++) {
        const struct route_settings *route = &router->settings->routes[i];
        struct event_fields copy = *fields;
        copy.id = (struct event_id){0};
        if (route_judge(route, &copy, &no_key) == ROUTE_TAKES)
            follow(router, route, &no_key, &copy, handover);
    }
}

static void dispatch(struct router *router, struct event_fields *fields, struct handover handover)
{
    if (event_type_is_gap(fields->type)) {
        announce_gap(router, fields, handover);
        return;
    }
    struct key_text key;
    rules_read_key(router->rules, fields, &key);
    const struct route_settings *route = rules_find(router->rules, fields, &key);
    if (!route) {
        leave_unrouted(router, &key, fields);
        return;
    }
    if (!handover.reason && route->hold_presumed && fields->presumed != PRESUMED_NOT) {
        handover.reason = DEAD_PRESUMED;
        handover.detail = fields->presumed == PRESUMED_EVICTED
                              ? "Redis evicted the key, and the route says `presumed: hold`"
                              : "the key vanished in a gap, and the route says `presumed: hold`";
    }
    follow(router, route, &key, fields, handover);
}

void router_dispatch(struct router *router, struct event_fields *fields, uint64_t reveals)
{
    dispatch(router, fields, (struct handover){.reveals = reveals});
}

void router_hold(struct router *router, struct event_fields *fields, const char *reason,
                 const char *detail)
{
    dispatch(router, fields, (struct handover){.reason = reason, .detail = detail});
}

/* A gap was sent to several routes, and this copy belongs to the one that it names. */
static const struct route_settings *find_gap_route(const struct router *router,
                                                   const struct event_fields *fields)
{
    for (size_t i = 0; i < router->settings->route_count; i++) {
        const struct route_settings *route = &router->settings->routes[i];
        if (bytes_equal(bytes_of(route->name), fields->route) &&
            route_judge(route, fields, &(struct key_text){0}) == ROUTE_TAKES)
            return route;
    }
    return NULL;
}

/* Somebody asked for this replay, so `presumed: hold` does not hold it again. */
static bool reroute(void *context, const struct key_event *event)
{
    struct router *router = context;
    struct event_fields fields;
    struct key_text key;
    key_event_read(event, &fields);
    rules_read_key(router->rules, &fields, &key);
    const struct route_settings *route = event_type_is_gap(fields.type)
                                             ? find_gap_route(router, &fields)
                                             : rules_find(router->rules, &fields, &key);
    if (route)
        follow(router, route, &key, &fields, (struct handover){0});
    return route != NULL;
}

/* Takes the count of the old route of that name, which is usually at the same place. */
static uint64_t take_matched(struct router *router, const char *name, size_t place)
{
    size_t count = router->settings ? router->settings->route_count : 0;
    for (size_t step = 0; step < count; step++) {
        size_t i = (place + step) % count;
        uint64_t matched = router->matched[i];
        if (matched != UINT64_MAX && strcmp(router->settings->routes[i].name, name) == 0) {
            router->matched[i] = UINT64_MAX; /* Names may repeat. */
            return matched;
        }
    }
    return 0;
}

static void release_configuration(struct router *router)
{
    free(router->matched);
    rules_destroy(router->rules);
    settings_release(router->settings);
}

void router_configure(struct router *router, struct settings *settings)
{
    uint64_t *matched = memory_zeroed(settings->route_count, sizeof *matched);
    for (size_t i = 0; i < settings->route_count; i++)
        matched[i] = take_matched(router, settings->routes[i].name, i);
    settings_retain(settings);
    release_configuration(router);
    router->matched = matched;
    router->rules = rules_create(settings);
    strands_tie(&router->strands, settings);
    router->settings = settings;
}

struct router *router_create(struct store *store, struct outbox *outbox, struct settings *settings)
{
    struct router *router = memory_allocate(sizeof *router);
    *router = (struct router){.store = store, .outbox = outbox};
    router_configure(router, settings);
    letters_set_reroute(outbox, reroute, router);
    return router;
}

void router_destroy(struct router *router)
{
    if (!router)
        return;
    release_configuration(router);
    strands_free(&router->strands);
    free(router);
}

const struct route_settings *router_find(struct router *router, const struct event_fields *fields)
{
    struct key_text key;
    rules_read_key(router->rules, fields, &key);
    return rules_find(router->rules, fields, &key);
}

bool router_forwards(const struct router *router, struct bytes source)
{
    return rules_forward(router->rules, source);
}

strand_set router_bundle(const struct router *router, strand_set some)
{
    return strands_bundle(&router->strands, some);
}

strand_set router_sated(const struct router *router)
{
    strand_set sated = 0;
    strand_set hungry = 0;
    for (size_t i = 0; i < router->settings->destination_count; i++)
        *(outbox_is_sated(router->outbox, i) ? &sated : &hungry) |= router->strands.feeding[i];
    return sated & ~hungry;
}

struct key_event *router_shape(struct router *router, const struct route_settings *route,
                               struct event_fields *fields)
{
    struct key_text key;
    rules_read_key(router->rules, fields, &key);
    route_shape(route, &key, fields);
    return key_event_create(fields);
}

uint64_t router_matched(const struct router *router, size_t route_index)
{
    return router->matched[route_index];
}

uint64_t router_unrouted(const struct router *router)
{
    return router->unrouted;
}
