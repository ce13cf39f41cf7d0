/* entry: one key and its value, in a slab block or, when they are large, behind one. */
#ifndef KNELL_TIMERS_ENTRY_H
#define KNELL_TIMERS_ENTRY_H
#include "base/bytes.h"
#include "timers/slab.h"

enum { ENTRY_LARGE = 511 };

struct entries {
    struct slab slab;
    size_t large_bytes;
};

struct large_entry {
    uint32_t key_size;
    uint32_t value_size;
    uint32_t value_capacity;
    char bytes[];
};

/* The deadline and the sequence are in the schedule, where comparing them costs no cache miss. */
struct __attribute__((packed)) entry {
    uint32_t position;     /* In its schedule. */
    uint32_t home : 11;    /* Which schedule that is. */
    uint32_t key_size : 9; /* Or ENTRY_LARGE. */
    uint32_t value_size : 12;
    char bytes[]; /* The key and the value, or a pointer to a large_entry. */
};

static inline struct entry *entry_at(const struct entries *entries, uint32_t handle)
{
    return slab_block(&entries->slab, handle);
}

/* Entries lie back to back, so a short key often ends in the next cache line. Unless it is inlined
 * first, GCC drops the call of a function that only prefetches. */
__attribute__((always_inline)) static inline void entry_prefetch(const struct entries *entries,
                                                                 uint32_t handle)
{
    enum { USUAL_KEY_BYTES = 32 };
    const struct entry *entry = entry_at(entries, handle);
    __builtin_prefetch(entry);
    __builtin_prefetch(entry->bytes + USUAL_KEY_BYTES);
}

static inline bool entry_is_large(const struct entry *entry)
{
    return entry->key_size == ENTRY_LARGE;
}

static inline struct large_entry *entry_large(const struct entry *entry)
{
    struct large_entry *large;
    memcpy(&large, entry->bytes, sizeof large);
    return large;
}

static inline struct bytes entry_key(const struct entry *entry)
{
    if (!entry_is_large(entry))
        return (struct bytes){entry->bytes, entry->key_size};
    return (struct bytes){entry_large(entry)->bytes, entry_large(entry)->key_size};
}

static inline struct bytes entry_value(const struct entry *entry)
{
    struct bytes key = entry_key(entry);
    return (struct bytes){key.data + key.size, entry_is_large(entry)
                                                   ? entry_large(entry)->value_size
                                                   : entry->value_size};
}

/* The value is value_size bytes long, and starts with as much of start as fits. */
uint32_t entry_create(struct entries *entries, unsigned home, struct bytes key, struct bytes start,
                      size_t value_size);
void entry_destroy(struct entries *entries, uint32_t handle);
/* Changes the value's size and keeps its start, if the entry can keep its handle. */
bool entry_resize(struct entries *entries, uint32_t handle, size_t value_size);
#endif
