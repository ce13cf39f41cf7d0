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
    unsigned strand_count;
    struct schedule schedules[]; /* By strand. */
};

struct timers {
    struct entries entries;
    timer_strand_fn *choose_strand;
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

enum { STRANDED_HOMES = TIMERS_STRANDED_DATABASES * TIMERS_STRANDS };

static inline unsigned strands_in(int db)
{
    return db < TIMERS_STRANDED_DATABASES ? TIMERS_STRANDS : 1;
}

static inline unsigned home_for(int db, unsigned strand)
{
    return strands_in(db) > 1 ? (unsigned)db * TIMERS_STRANDS + strand
                              : (unsigned)db + STRANDED_HOMES;
}

static inline int db_of(const struct entry *entry)
{
    return entry->home < STRANDED_HOMES ? entry->home / TIMERS_STRANDS
                                        : entry->home - STRANDED_HOMES;
}

static inline unsigned strand_of(const struct entry *entry)
{
    return entry->home < STRANDED_HOMES ? entry->home % TIMERS_STRANDS : 0;
}

static inline struct database *database_of(const struct timers *timers, const struct entry *entry)
{
    return timers->databases[db_of(entry)];
}

static inline struct schedule *schedule_of(const struct timers *timers, const struct entry *entry)
{
    return &database_of(timers, entry)->schedules[strand_of(entry)];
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
