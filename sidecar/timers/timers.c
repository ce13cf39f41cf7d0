/* The calls of timers.h that find and change one key, and those that free memory. */
#include <stdlib.h>

#include "base/memory.h"
#include "timers/state.h"

enum { FREED_PER_SLICE = 512, BYTES_RETURNED_PER_SLICE = 1024 * 1024 };

static struct database *open_database(struct timers *timers, int db)
{
    struct database *database = database_at(timers, db);
    if (database)
        return database;
    unsigned strands = strands_in(db);
    database = memory_allocate(sizeof *database + strands * sizeof database->schedules[0]);
    *database = (struct database){.next = timers->live, .strand_count = strands};
    for (size_t i = 0; i < strands; i++)
        database->schedules[i] = (struct schedule){.entries = &timers->entries};
    key_index_init(&database->index, &timers->entries);
    timers->live = timers->databases[db] = database;
    return database;
}

static void unschedule(struct database *database, unsigned strand, size_t position)
{
    schedule_remove(&database->schedules[strand], position);
    database->keys--;
    if (database->schedules[strand].count == 0)
        database->occupied &= ~strand_set_of(strand);
}

static struct schedule_node make_node(timer_handle handle, int64_t deadline_ms, uint64_t sequence)
{
    assert(deadline_ms >= TIMER_NO_DEADLINE);
    return (struct schedule_node){(uint64_t)deadline_ms, handle, (uint32_t)sequence,
                                  (uint16_t)(sequence >> 32)};
}

struct timers *timers_create(timer_strand_fn *choose_strand)
{
    struct timers *timers = memory_zeroed(1, sizeof *timers);
    timers->choose_strand = choose_strand;
    return timers;
}

void timers_prefetch(const struct timers *timers, int db, const struct bytes *keys, size_t count)
{
    assert(count <= TIMERS_PREFETCH_KEYS);
    if (count == 0 || timers_key_count(timers, db) == 0)
        return;
    uint64_t hashes[TIMERS_PREFETCH_KEYS];
    timer_handle likely[TIMERS_PREFETCH_KEYS];
    for (size_t i = 0; i < count; i++)
        hashes[i] = bytes_hash(keys[i]);
    key_index_prefetch(&timers->databases[db]->index, hashes, count, likely);
    for (size_t i = 0; i < count; i++) {
        if (likely[i])
            __builtin_prefetch(node_of(timers, entry_at(&timers->entries, likely[i])));
    }
}

timer_handle timers_find(const struct timers *timers, int db, struct bytes key)
{
    const struct database *database = database_at(timers, db);
    return database ? key_index_find(&database->index, bytes_hash(key), key) : 0;
}

void timers_read(const struct timers *timers, timer_handle handle, struct timer *timer)
{
    const struct entry *entry = entry_at(&timers->entries, handle);
    const struct schedule_node *node = node_of(timers, entry);
    *timer = (struct timer){db_of(entry), entry_key(entry), entry_value(entry),
                            (int64_t)node->deadline_ms, schedule_sequence(node)};
}

/* The entry at to, which knows its position, takes the place of the one at from. */
static void follow_move(void *context, timer_handle from, timer_handle to)
{
    struct timers *timers = context;
    const struct entry *entry = entry_at(&timers->entries, to);
    key_index_replace(&database_of(timers, entry)->index, bytes_hash(entry_key(entry)), from, to);
    node_of(timers, entry)->handle = to;
}

static timer_handle recreate(struct timers *timers, timer_handle old, struct bytes start,
                             size_t value_size)
{
    const struct entry *entry = entry_at(&timers->entries, old);
    timer_handle handle =
        entry_create(&timers->entries, entry->home, entry_key(entry), start, value_size);
    entry_at(&timers->entries, handle)->position = entry->position;
    follow_move(timers, old, handle);
    entry_destroy(&timers->entries, old);
    return handle;
}

static timer_handle replace_value(struct timers *timers, timer_handle handle, struct bytes value)
{
    struct entry *entry = entry_at(&timers->entries, handle);
    database_of(timers, entry)->payload_bytes += value.size - entry_value(entry).size;
    /* A large entry that grows may move, and value may lie inside it. */
    if (entry_is_large(entry) || !entry_resize(&timers->entries, handle, value.size))
        return recreate(timers, handle, value, value.size);
    if (value.size > 0)
        memmove(entry->bytes + entry->key_size, value.data, value.size);
    return handle;
}

timer_handle timers_put(struct timers *timers, const struct timer *timer)
{
    assert(timer->key.size + timer->value.size < INT32_MAX);
    struct database *database = open_database(timers, timer->db);
    uint64_t hash = bytes_hash(timer->key);
    timer_handle handle = key_index_find(&database->index, hash, timer->key);
    if (handle) {
        handle = replace_value(timers, handle, timer->value);
        timers_reschedule(timers, handle, timer->deadline_ms, timer->sequence);
        return handle;
    }
    unsigned strand =
        timers->choose_strand && database->strand_count > 1 ? timers->choose_strand(timer->key) : 0;
    handle = entry_create(&timers->entries, home_for(timer->db, strand), timer->key, timer->value,
                          timer->value.size);
    key_index_add(&database->index, hash, handle);
    schedule_add(&database->schedules[strand],
                 make_node(handle, timer->deadline_ms, timer->sequence));
    database->occupied |= strand_set_of(strand);
    database->keys++;
    database->deadlines += timer->deadline_ms != TIMER_NO_DEADLINE;
    database->payload_bytes += timer->key.size + timer->value.size;
    return handle;
}

void timers_reschedule(struct timers *timers, timer_handle handle, int64_t deadline_ms,
                       uint64_t sequence)
{
    const struct entry *entry = entry_at(&timers->entries, handle);
    struct database *database = database_of(timers, entry);
    database->deadlines -= has_deadline(node_of(timers, entry));
    database->deadlines += deadline_ms != TIMER_NO_DEADLINE;
    schedule_replace(schedule_of(timers, entry), entry->position,
                     make_node(handle, deadline_ms, sequence));
}

char *timers_resize_value(struct timers *timers, timer_handle *handle, size_t size)
{
    assert(size < INT32_MAX / 2);
    const struct entry *entry = entry_at(&timers->entries, *handle);
    struct bytes old = entry_value(entry);
    database_of(timers, entry)->payload_bytes += size - old.size;
    if (!entry_resize(&timers->entries, *handle, size))
        *handle = recreate(timers, *handle, old, size);
    char *value = (char *)entry_value(entry_at(&timers->entries, *handle)).data;
    if (size > old.size)
        memset(value + old.size, 0, size - old.size);
    return value;
}

void timers_remove(struct timers *timers, timer_handle handle)
{
    const struct entry *entry = entry_at(&timers->entries, handle);
    struct database *database = database_of(timers, entry);
    database->deadlines -= has_deadline(node_of(timers, entry));
    database->payload_bytes -= entry_key(entry).size + entry_value(entry).size;
    uint64_t hash = bytes_hash(entry_key(entry));
    key_index_prefetch_home(&database->index, hash); /* It arrives while the schedule settles. */
    unschedule(database, strand_of(entry), entry->position);
    key_index_remove(&database->index, hash, handle);
    entry_destroy(&timers->entries, handle);
}

void timers_flush(struct timers *timers, int db)
{
    struct database *database = database_at(timers, db);
    if (!database || database->keys == 0)
        return;
    struct database **link = &timers->live;
    while (*link != database)
        link = &(*link)->next;
    *link = database->next;
    database->next = timers->flushed;
    timers->flushed = database;
    timers->flushed_bytes += overhead_bytes(database);
    timers->databases[db] = NULL;
}

static size_t held_bytes(const struct entries *entries)
{
    return entries->slab.page_bytes + entries->large_bytes;
}

/* Frees a slice of the first database of a list, and unlinks it when nothing is left. */
static void free_some(struct timers *timers, struct database **list)
{
    struct database *database = *list;
    /* Keys leave in no order, so nearly every page empties in the last few slices. */
    size_t held_before = held_bytes(&timers->entries);
    for (int i = 0; database->keys > 0; i++) {
        if (i == FREED_PER_SLICE ||
            held_before - held_bytes(&timers->entries) > BYTES_RETURNED_PER_SLICE)
            return;
        unsigned strand = strand_set_first(database->occupied);
        const struct schedule *schedule = &database->schedules[strand];
        entry_destroy(&timers->entries, schedule_at(schedule, schedule->count - 1)->handle);
        unschedule(database, strand, schedule->count - 1);
    }
    if (key_index_free_some(&database->index))
        return;
    for (size_t i = 0; i < database->strand_count; i++)
        schedule_free(&database->schedules[i]);
    *list = database->next;
    free(database);
}

bool timers_needs_tidy(const struct timers *timers)
{
    return timers->flushed || timers->entries.slab.sparse;
}

bool timers_tidy(struct timers *timers)
{
    struct database *flushed = timers->flushed;
    if (flushed) {
        struct database *next = flushed->next;
        timers->flushed_bytes -= overhead_bytes(flushed);
        free_some(timers, &timers->flushed);
        if (timers->flushed != next)
            timers->flushed_bytes += overhead_bytes(timers->flushed);
    } else {
        /* Only now: a flushed entry names a database that no longer knows it. */
        slab_pack(&timers->entries.slab, follow_move, timers);
    }
    return timers_needs_tidy(timers);
}

void timers_destroy(struct timers *timers)
{
    if (!timers)
        return;
    while (timers->live)
        free_some(timers, &timers->live);
    while (timers->flushed)
        free_some(timers, &timers->flushed);
    slab_destroy(&timers->entries.slab);
    free(timers);
}
