/* watch: the source that turns the keys of real Redis servers into events. Loop thread only. */
#ifndef KNELL_WATCH_WATCH_H
#define KNELL_WATCH_WATCH_H
#include "base/buffer.h"
#include "config/settings.h"

struct error;
struct event_base;
struct router;
struct store;
struct timer;
struct timers;
struct watch;   /* One entry under `redis:`. */
struct watches; /* All of them. */

struct watch_status {
    const struct watch_settings *settings;
    const char *mode;    /* standalone, sentinel, cluster or unknown. */
    const char *problem; /* What is wrong and what to do about it; NULL when healthy. */
    size_t masters;
    size_t masters_heard;
    bool scanning;
    size_t tracked;
    uint64_t notifications;
    uint64_t expired;
    uint64_t presumed;
    uint64_t gaps;
};

/* What Redis says of one key. */
struct watch_answer {
    const char *failure; /* Or NULL. */
    bool exists;
    int64_t ttl_ms; /* -1 without a deadline. */
};

/* Attaches to the store, so it comes before store_start; watches_start comes after. */
struct watches *watches_create(struct event_base *loop, struct store *store, struct router *router,
                               struct settings *settings, struct error *error);
void watches_start(struct watches *watches);
/* After router_configure: follows new routes and credentials, for the same list of servers. */
void watches_configure(struct watches *watches, struct settings *settings);
void watches_stop(struct watches *watches);    /* Stops listening, and records when. */
void watches_destroy(struct watches *watches); /* Accepts NULL. After store_stop. */
struct watch *watches_get(const struct watches *watches, size_t index); /* As in the settings. */

void watch_status(struct watch *watch, struct watch_status *status);
/* The tracked keys with their deadlines. The values are the watch's own business. */
const struct timers *watch_timers(const struct watch *watch);
/* Of one of those timers, whose own deadline is unset while it is overdue and waits for Redis.
 * TIMER_NO_DEADLINE for a key that has not been read yet. */
int64_t watch_deadline_ms(const struct timer *timer);
/* answered is called once, never inside this call. */
void watch_ask(struct watch *watch, int db, struct bytes key,
               void (*answered)(void *context, const struct watch_answer *answer), void *context);
/* For `knell check`: the notify-keyspace-events letters, and the least ACL rules, that a server
 * needs. */
void watch_describe_needs(const struct settings *settings, const struct watch_settings *watch,
                          struct buffer *flags, struct buffer *acl);
#endif
