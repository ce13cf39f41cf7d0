/* The calls of timers.h that look over many keys: the earliest, scans and counts. */
#include "timers/state.h"

enum { SCAN_KEYS = 10, SEARCH_KEYS = 128 };

struct visitor {
    const struct timers *timers;
    timer_visit_fn *visit;
    void *context;
};

timer_handle timers_first(const struct timers *timers, strand_set among)
{
    const struct schedule_node *first = NULL;
    for (const struct database *database = timers->live; database; database = database->next) {
        for (strand_set left = database->occupied & among; left; left &= left - 1) {
            const struct schedule_node *top =
                schedule_at(&database->schedules[strand_set_first(left)], 0);
            if (!first || schedule_is_before(top, first))
                first = top;
        }
    }
    return first && has_deadline(first) ? first->handle : 0;
}

strand_set timers_first_strand(const struct timers *timers, strand_set among)
{
    timer_handle first = timers_first(timers, among);
    return first ? strand_set_of(strand_of(entry_at(&timers->entries, first))) : 0;
}

static void visit_handle(void *context, timer_handle handle)
{
    const struct visitor *visitor = context;
    struct timer timer;
    timers_read(visitor->timers, handle, &timer);
    visitor->visit(visitor->context, &timer);
}

static void offer(struct schedule *candidates, const struct schedule *schedule, size_t position)
{
    if (position < schedule->count && has_deadline(schedule_at(schedule, position)))
        schedule_add(candidates, *schedule_at(schedule, position));
}

/* The next key is always a root, or a child of one that was visited. */
void timers_visit_earliest(const struct timers *timers, size_t limit, timer_visit_fn *visit,
                           void *context)
{
    struct visitor visitor = {timers, visit, context};
    struct schedule candidates = {0};
    for (const struct database *database = timers->live; database; database = database->next) {
        for (strand_set left = database->occupied; left; left &= left - 1)
            offer(&candidates, &database->schedules[strand_set_first(left)], 0);
    }
    for (; limit > 0 && candidates.count > 0; limit--) {
        timer_handle handle = schedule_at(&candidates, 0)->handle;
        const struct entry *entry = entry_at(&timers->entries, handle);
        schedule_remove(&candidates, 0);
        for (size_t child = 1; child <= SCHEDULE_CHILDREN; child++)
            offer(&candidates, schedule_of(timers, entry),
                  (size_t)entry->position * SCHEDULE_CHILDREN + child);
        visit_handle(&visitor, handle);
    }
    schedule_free(&candidates);
}

static void prefetch_node(void *context, timer_handle handle)
{
    const struct timers *timers = ((const struct visitor *)context)->timers;
    __builtin_prefetch(node_of(timers, entry_at(&timers->entries, handle)));
}

uint64_t timers_scan(const struct timers *timers, int db, uint64_t cursor, timer_visit_fn *visit,
                     void *context)
{
    if (timers_key_count(timers, db) == 0)
        return 0;
    struct visitor visitor = {timers, visit, context};
    /* A first pass lets the cache misses overlap. */
    key_index_scan(&timers->databases[db]->index, cursor, SCAN_KEYS, prefetch_node, &visitor);
    return key_index_scan(&timers->databases[db]->index, cursor, SCAN_KEYS, visit_handle, &visitor);
}

struct searcher {
    struct visitor visitor;
    timer_filter_fn *wants;
};

static void visit_if_wanted(void *context, uint32_t handle)
{
    struct searcher *searcher = context;
    struct visitor *visitor = &searcher->visitor;
    if (searcher->wants(visitor->context, entry_key(entry_at(&visitor->timers->entries, handle))))
        visit_handle(visitor, handle);
}

uint64_t timers_search(const struct timers *timers, int db, uint64_t cursor, timer_filter_fn *wants,
                       timer_visit_fn *visit, void *context)
{
    if (timers_key_count(timers, db) == 0)
        return 0;
    struct searcher searcher = {{timers, visit, context}, wants};
    return key_index_scan(&timers->databases[db]->index, cursor, SEARCH_KEYS, visit_if_wanted,
                          &searcher);
}

timer_handle timers_random(const struct timers *timers, int db, uint64_t random)
{
    size_t count = timers_key_count(timers, db);
    if (count == 0)
        return 0;
    const struct schedule *schedule = timers->databases[db]->schedules;
    size_t position = random % count;
    for (; position >= schedule->count; schedule++)
        position -= schedule->count;
    return schedule_at(schedule, position)->handle;
}

size_t timers_key_count(const struct timers *timers, int db)
{
    const struct database *database = database_at(timers, db);
    return database ? database->keys : 0;
}

size_t timers_deadline_count(const struct timers *timers, int db)
{
    const struct database *database = database_at(timers, db);
    return database ? database->deadlines : 0;
}

size_t timers_total_keys(const struct timers *timers)
{
    size_t total = 0;
    for (const struct database *database = timers->live; database; database = database->next)
        total += database->keys;
    return total;
}

size_t timers_total_deadlines(const struct timers *timers)
{
    size_t total = 0;
    for (const struct database *database = timers->live; database; database = database->next)
        total += database->deadlines;
    return total;
}

size_t timers_payload_bytes(const struct timers *timers)
{
    size_t total = 0;
    for (const struct database *database = timers->live; database; database = database->next)
        total += database->payload_bytes;
    return total;
}

size_t timers_memory_bytes(const struct timers *timers)
{
    size_t total =
        timers->entries.slab.used_bytes + timers->entries.large_bytes + timers->flushed_bytes;
    for (const struct database *database = timers->live; database; database = database->next)
        total += overhead_bytes(database);
    return total;
}
