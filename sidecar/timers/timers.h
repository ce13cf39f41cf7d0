/* timers: keys with values and deadlines, in little memory. No I/O and no clock. One thread.
 * No call but timers_destroy takes time that grows with the number of keys. */
#ifndef KNELL_TIMERS_TIMERS_H
#define KNELL_TIMERS_TIMERS_H
#include "base/bytes.h"

#define TIMER_NO_DEADLINE (-1) /* Every other deadline is 0 or more. */

enum {
    TIMERS_DATABASES = 1024,
    TIMERS_STRANDS = 64,
    TIMERS_STRANDED_DATABASES = 16, /* The keys of higher ones are all in strand 0. */
    TIMERS_PREFETCH_KEYS = 32,
    TIMERS_MAX_KEY_BYTES = 64 * 1024,
    TIMERS_MAX_VALUE_BYTES = 16 * 1024 * 1024,
};

struct timers;

/* Names one key until that key is next put, resized, removed or flushed, or until the next
 * timers_tidy. 0 is no key. */
typedef uint32_t timer_handle;

/* The bytes that timers_read gives stay valid as long as the handle. */
struct timer {
    int db;
    struct bytes key;
    struct bytes value;
    int64_t deadline_ms;
    uint64_t sequence; /* Of the key's last write; 48 bits are kept. */
};

/* It must not change the timers. */
typedef void timer_visit_fn(void *context, const struct timer *timer);
typedef bool timer_filter_fn(void *context, struct bytes key);

/* Keys may be sorted into strands, so that the earliest of some can be found past a crowd of
 * others. A key's strand is below TIMERS_STRANDS. */
typedef unsigned timer_strand_fn(struct bytes key);
typedef uint64_t strand_set;
#define ALL_STRANDS UINT64_MAX

static inline strand_set strand_set_of(unsigned strand)
{
    return (strand_set)1 << strand;
}

static inline unsigned strand_set_first(strand_set not_empty)
{
    return (unsigned)__builtin_ctzll(not_empty);
}

struct timers *timers_create(timer_strand_fn *choose_strand); /* With NULL, there is one. */
void timers_destroy(struct timers *timers);                   /* Accepts NULL. */

/* A hint that up to TIMERS_PREFETCH_KEYS keys are about to be used. Each takes four cache misses,
 * one after the other; those of different keys can overlap. */
void timers_prefetch(const struct timers *timers, int db, const struct bytes *keys, size_t count);
timer_handle timers_find(const struct timers *timers, int db, struct bytes key);
void timers_read(const struct timers *timers, timer_handle handle, struct timer *timer);
/* Adds or replaces a key. The bytes are copied, and may be those of any key, this one included. */
timer_handle timers_put(struct timers *timers, const struct timer *timer);
void timers_reschedule(struct timers *timers, timer_handle handle, int64_t deadline_ms,
                       uint64_t sequence);
/* Gives the value a new size, keeping its start and zeroing what is new, and returns it for
 * writing. Updates *handle. Growing a value bit by bit takes linear time in all. */
char *timers_resize_value(struct timers *timers, timer_handle *handle, size_t size);
void timers_remove(struct timers *timers, timer_handle handle);
/* The keys are gone at once; their memory returns through timers_tidy. */
void timers_flush(struct timers *timers, int db);
/* True after a flush, and when removals have left many pages half empty. Cheap. */
bool timers_needs_tidy(const struct timers *timers);
/* Does a slice of that work, which may move any key. True while more is left. */
bool timers_tidy(struct timers *timers);

/* The key with the earliest deadline, and among equals the lowest sequence. 0 when no key has a
 * deadline. */
timer_handle timers_first(const struct timers *timers, strand_set among);
strand_set timers_first_strand(const struct timers *timers, strand_set among); /* Its, or none. */
/* Visits up to limit keys that have a deadline, earliest first. */
void timers_visit_earliest(const struct timers *timers, size_t limit, timer_visit_fn *visit,
                           void *context);
/* Visits a few keys and returns the next cursor; start with 0 and stop at 0. A key that is there
 * from start to end is visited at least once, whatever changes in between. */
uint64_t timers_scan(const struct timers *timers, int db, uint64_t cursor, timer_visit_fn *visit,
                     void *context);
/* As timers_scan, but in longer steps, and quicker for each key that is not wanted. */
uint64_t timers_search(const struct timers *timers, int db, uint64_t cursor, timer_filter_fn *wants,
                       timer_visit_fn *visit, void *context);
timer_handle timers_random(const struct timers *timers, int db, uint64_t random);

size_t timers_key_count(const struct timers *timers, int db);
size_t timers_deadline_count(const struct timers *timers, int db);
size_t timers_total_keys(const struct timers *timers);
size_t timers_total_deadlines(const struct timers *timers);
size_t timers_payload_bytes(const struct timers *timers); /* Keys and values alone. */
size_t timers_memory_bytes(const struct timers *timers);  /* In use: a removal lowers it. */
#endif
