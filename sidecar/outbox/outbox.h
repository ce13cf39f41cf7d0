/* outbox: keeps each event until every one of its destinations took it or it is a dead letter.
 * Loop thread only. */
#ifndef KNELL_OUTBOX_OUTBOX_H
#define KNELL_OUTBOX_OUTBOX_H
#include "base/histogram.h"
#include "config/settings.h"
#include "event/key_event.h"

struct error;
struct event_base;
struct outbox;
struct outcome;
struct store;

struct destination_status {
    const struct destination_settings *settings;
    bool paused;
    bool down;
    uint64_t pending; /* Fired, and not yet delivered or dead. */
    uint64_t in_flight;
    uint64_t retrying;
    uint64_t dead;
    int64_t oldest_pending_ms; /* When it fired, on the wall clock; 0 when none is pending. */
    uint64_t delivered;        /* These count from the start of the run. */
    uint64_t failed_attempts;
    uint64_t died;
    struct histogram lateness; /* From the event's time to the start of its first attempt. */
    const char *last_error;    /* Or NULL. */
    int64_t last_error_ms;
};

/* Attaches to the store, so it comes before store_start; outbox_start comes after. */
struct outbox *outbox_create(struct event_base *loop, struct store *store,
                             struct settings *settings, struct error *error);
void outbox_start(struct outbox *outbox);
/* Takes new destinations, all or none. Events that wait for one that is gone become dead letters.
 */
bool outbox_configure(struct outbox *outbox, struct settings *settings, struct error *error);
/* Starts no more attempts; outbox_in_flight falls to 0 as the rest finish. */
void outbox_stop(struct outbox *outbox);
void outbox_destroy(struct outbox *outbox); /* Accepts NULL. After store_stop. */

/* Appends one record. No attempt starts before the record numbered reveals is durable. */
void outbox_add(struct outbox *outbox, struct key_event *event, const struct text_list *to,
                uint64_t reveals);
/* Appends one record, and keeps the event as a dead letter of each destination, or of none. */
void outbox_add_dead(struct outbox *outbox, struct key_event *event, const struct text_list *to,
                     const char *reason, const char *detail);

/* Tries once, now, and stores nothing. False if there is no such destination. */
bool outbox_try(struct outbox *outbox, const char *destination, struct key_event *event,
                void (*answered)(void *context, const struct outcome *outcome), void *context);
/* False if there is no such destination. Durable with the store's next commit. */
bool outbox_pause(struct outbox *outbox, const char *destination, bool paused);

size_t outbox_destination_count(const struct outbox *outbox);
/* In the configuration's order. Valid until the loop goes on. */
const struct destination_status *outbox_status(struct outbox *outbox, size_t index);
/* Plenty waits in memory for this destination, and it is getting through that quickly. More events
 * would not leave any sooner, and would only push these to disk. */
bool outbox_is_sated(const struct outbox *outbox, size_t index);
uint64_t outbox_pending(const struct outbox *outbox);
uint64_t outbox_in_flight(const struct outbox *outbox);
uint64_t outbox_dead(const struct outbox *outbox);
size_t outbox_memory_bytes(const struct outbox *outbox);
#endif
