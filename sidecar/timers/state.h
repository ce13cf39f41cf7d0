/* state: the timers as a whole, shared by the files of this folder alone.
 *
 * Each database has an index and schedules of its own, so a flush only sets them aside. Keys
 * without a deadline are in a schedule too, at its end: it holds every key's sequence. */
#ifndef KNELL_TIMERS_STATE_H
#define KNELL_TIMERS_STATE_H
#include <assert.h>

#include "timers/entry.h"
#include "timers/key_index.h"
#include "timers/schedule.h"
#include "timers/timers.h"

struct database {
    struct database *next; /* Among the live ones, or among the flushed. */
    struct key_index index;
    size_t keys;
    size_t deadlines;
    size_t payload_bytes;
    strand_set occupied;
    struct schedule schedules[]; /* By strand. */
};

struct timers {
    struct entries entries;
    timer_strand_fn *strand_of;
    unsigned strand_bits; /* The lowest of an entry's home; the others are its database. */
    struct database *live;
    struct database *flushed;
    size_t flushed_bytes; /* In the indexes and schedules of the flushed. */
    struct database *databases[TIMERS_DATABASES];
};

static inline struct database *database_at(const struct timers *timers, int db)
{
    assert(db >= 0 && db < TIMERS_DATABASES);
    return timers->databases[db];
}

static inline struct database *database_of(const struct timers *timers, const struct entry *entry)
{
    return timers->databases[entry->home >> timers->strand_bits];
}

static inline unsigned strand_of(const struct timers *timers, const struct entry *entry)
{
    return entry->home & ((1U << timers->strand_bits) - 1);
}

static inline struct schedule *schedule_of(const struct timers *timers, const struct entry *entry)
{
    return &database_of(timers, entry)->schedules[strand_of(timers, entry)];
}

static inline struct schedule_node *node_of(const struct timers *timers, const struct entry *entry)
{
    return schedule_at(schedule_of(timers, entry), entry->position);
}

static inline bool has_deadline(const struct schedule_node *node)
{
    return (int64_t)node->deadline_ms != TIMER_NO_DEADLINE;
}

static inline size_t overhead_bytes(const struct database *database)
{
    return database->index.bytes + database->keys * sizeof(struct schedule_node);
}
#endif
