/* tracker: the rules that turn what a Redis says into events. No I/O and no clock. One thread.
 *
 * For each master, the caller gives it notifications and readings in the order in which they
 * happened on that master. Different masters may be interleaved in any way. Every time is on
 * Redis' wall clock. */
#ifndef KNELL_WATCH_TRACKER_H
#define KNELL_WATCH_TRACKER_H
#include "store/history.h"
#include "watch/doubts.h"
#include "watch/effect.h"
#include "watch/key_queue.h"
#include "watch/tracked_key.h"

struct tracker;

enum interest { INTEREST_NONE, INTEREST_DEADLINE, INTEREST_VALUE };

enum read_urgency {
    READ_SOON,
    READ_NOW,
    /* Once the master's flags and flush counts have been checked anew, and doubts raised. */
    READ_AFTER_CHECKUP,
};

/* The master that speaks. */
struct speaker {
    uint8_t number;  /* Not 0. Tells the present masters apart. */
    uint64_t server; /* Changes when another process, or another history, takes its place. */
    bool deaf;       /* It lacks a flag that is needed. */
    bool foreign;    /* In a notification: as far as is known, it does not own the key's slot. */
};

/* What a confirmed master said of one key. */
struct reading {
    int64_t time_ms;
    uint32_t epoch;     /* tracker_epoch when it was asked. */
    bool after_checkup; /* It was asked for with READ_AFTER_CHECKUP. */
    bool importing;     /* The key's slot is on its way to this master. */
    bool exists;
    int64_t deadline_ms;    /* Or EVENT_NO_DEADLINE. */
    int deadline_jitter_ms; /* How far two readings of one deadline may differ. */
    struct bytes value;
    enum value_missing value_missing; /* VALUE_UNSEEN when it was not asked for. */
};

/* Why an event becomes a dead letter. */
struct hold {
    const char *reason;
    const char *detail;
};

/* None of these may call the tracker. */
struct tracker_calls {
    /* A key that is not active is kept, but left alone until a review after it has become so. */
    bool (*is_active)(void *context, struct bytes key);
    enum interest (*interest)(void *context, struct db_key key);
    /* The caller owes a tracker_begin_read. */
    void (*read)(void *context, struct db_key key, enum read_urgency urgency);
    struct event_id (*next_id)(void *context); /* A save follows at once. */
    /* Returns the number of its record. With same_value, the last save had the same value. */
    uint64_t (*save)(void *context, const struct tracked_key *tracked, bool same_value);
    void (*forget)(void *context, const struct tracked_key *tracked);
    /* All but the source is filled in. hold is NULL for an event to deliver. */
    void (*fire)(void *context, struct event_fields *fields, uint64_t saved_in,
                 const struct hold *hold);
    void (*cancelled)(void *context, const struct tracked_key *tracked, enum history_kind kind,
                      const char *detail);
};

struct tracker *tracker_create(const struct tracker_calls *calls, void *context);
void tracker_destroy(struct tracker *tracker); /* Accepts NULL. */

/* Every key that the tracker is given must pass this. */
static inline bool tracker_can_hold(struct db_key key)
{
    return key.db >= 0 && key.db < TIMERS_DATABASES && key.key.size <= TIMERS_MAX_KEY_BYTES;
}

/* These two do not call back. epoch is when the key was last known to be so. */
void tracker_load(struct tracker *tracker, const struct tracked_key *tracked, uint64_t saved_in,
                  uint32_t epoch);
void tracker_unload(struct tracker *tracker, struct db_key key);
/* The key as it was last read. Its bytes are valid until the tracker is next changed. */
bool tracker_find(const struct tracker *tracker, struct db_key key, struct tracked_key *tracked);
/* Fills in the deadline and value fields with what is known of a key now. */
void tracker_describe(const struct tracker *tracker, const struct speaker *speaker,
                      struct event_fields *fields);

void tracker_hear(struct tracker *tracker, const struct speaker *speaker, struct db_key key,
                  enum effect effect, int64_t now_ms);
void tracker_discover(struct tracker *tracker, struct db_key key); /* A scan found it. */

/* What to ask the master for. Unless nothing, tracker_end_read follows. */
enum interest tracker_begin_read(struct tracker *tracker, const struct speaker *speaker,
                                 struct db_key key);
/* With a NULL reading it failed; true then says that the caller owes another tracker_begin_read. */
bool tracker_end_read(struct tracker *tracker, const struct speaker *speaker, struct db_key key,
                      const struct reading *reading, int64_t now_ms);

/* Asks to read a slice of those strands' keys that are overdue, which makes Redis expire them.
 * Returns when to call again, or INT64_MAX. */
int64_t tracker_touch_due(struct tracker *tracker, strand_set among, int64_t now_ms);
int64_t tracker_next_touch_ms(const struct tracker *tracker); /* Or INT64_MAX. */

void tracker_doubt(struct tracker *tracker, const struct slot_set *slots, unsigned kinds);
uint32_t tracker_epoch(const struct tracker *tracker);
/* While the store is full, no key is added and changes are kept in memory alone. Raise DOUBT_GAP
 * afterwards. */
void tracker_set_full(struct tracker *tracker, bool full);

/* A walk over the keys, in slices. Start with a zeroed struct. */
struct tracker_walk {
    int db;
    uint64_t cursor;
    size_t doubted; /* How many keys in doubt tracker_review has met. */
};

typedef void tracked_key_fn(void *context, const struct tracked_key *tracked);

/* Each is true while more is left. A review asks to read the keys that are in doubt. */
bool tracker_review(struct tracker *tracker, struct tracker_walk *walk, int64_t now_ms);
bool tracker_visit(const struct tracker *tracker, struct tracker_walk *walk, tracked_key_fn *visit,
                   void *context);
/* Frees a slice of the memory that is no longer needed. settled: nothing is in doubt. */
bool tracker_tidy(struct tracker *tracker, bool settled, int64_t now_ms);

size_t tracker_count(const struct tracker *tracker);
const struct timers *tracker_timers(const struct tracker *tracker);
/* Of one of those timers; false while it has not been read yet. */
bool tracker_decode(const struct timer *timer, struct tracked_key *tracked);
#endif
