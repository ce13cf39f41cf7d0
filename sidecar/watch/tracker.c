/* The tracker's keys as a whole: loading them, touching those that are due, and walking them. */
#include <stdlib.h>

#include "base/memory.h"
#include "route/strands.h"
#include "watch/fired.h"
#include "watch/tracker_item.h"

enum { SLICE_KEYS = 256, SLICE_BYTES = 64 * 1024, SURVIVOR_SAMPLES = 32 };

struct tracker *tracker_create(const struct tracker_calls *calls, void *context)
{
    struct tracker *tracker = memory_zeroed(1, sizeof *tracker);
    tracker->calls = *calls;
    tracker->context = context;
    tracker->timers = timers_create(strand_of_key);
    tracker->fired = timers_create(NULL);
    doubts_start(&tracker->doubts);
    return tracker;
}

void tracker_destroy(struct tracker *tracker)
{
    if (!tracker)
        return;
    timers_destroy(tracker->timers);
    timers_destroy(tracker->fired);
    buffer_free(&tracker->scratch);
    key_queue_free(&tracker->doubted);
    free(tracker);
}

void tracker_load(struct tracker *tracker, const struct tracked_key *tracked, uint64_t saved_in,
                  uint32_t epoch)
{
    struct item item = {
        .name = {tracked->db, tracked->key},
        .state = {.id = tracked->id,
                  .deadline_ms = tracked->deadline_ms,
                  .epoch = epoch,
                  .flags = ITEM_TRACKED,
                  .value_missing = tracked->value_missing,
                  .presumed = tracked->presumed},
        .value = tracked->value,
        .touch_ms = tracked->deadline_ms,
        .saved_in = saved_in,
    };
    struct item old;
    tracker->count += !item_find(tracker, item.name, &old) || !item_has(&old, ITEM_TRACKED);
    item_write_whole(tracker, &item);
}

void tracker_unload(struct tracker *tracker, struct db_key key)
{
    struct item item;
    if (!item_find(tracker, key, &item))
        return;
    tracker->count -= item_has(&item, ITEM_TRACKED);
    timers_remove(tracker->timers, item.handle);
}

bool tracker_find(const struct tracker *tracker, struct db_key key, struct tracked_key *tracked)
{
    struct item item;
    if (!item_find(tracker, key, &item) || !item_has(&item, ITEM_TRACKED))
        return false;
    *tracked = item_tracked(&item);
    return true;
}

void tracker_describe(const struct tracker *tracker, const struct speaker *speaker,
                      struct event_fields *fields)
{
    struct item item = item_unread((struct db_key){fields->db, fields->key});
    item_find(tracker, item.name, &item);
    item_describe(tracker, &item, speaker, fields);
}

bool tracker_decode(const struct timer *timer, struct tracked_key *tracked)
{
    struct item item;
    item_decode(timer, &item);
    *tracked = item_tracked(&item);
    return item_has(&item, ITEM_TRACKED);
}

static struct item item_at(const struct tracker *tracker, timer_handle handle)
{
    struct timer timer;
    timers_read(tracker->timers, handle, &timer);
    struct item item;
    item_decode(&timer, &item);
    item.handle = handle;
    return item;
}

int64_t tracker_touch_due(struct tracker *tracker, strand_set among, int64_t now_ms)
{
    for (int i = 0; i < SLICE_KEYS; i++) {
        timer_handle first = timers_first(tracker->timers, among);
        if (!first)
            return INT64_MAX;
        struct item item = item_at(tracker, first);
        /* To Redis a key is overdue once its deadline has passed, not when it is reached. */
        if (item.touch_ms >= now_ms)
            return item.touch_ms == INT64_MAX ? INT64_MAX : item.touch_ms + 1;
        item.touch_ms = TIMER_NO_DEADLINE;
        item_await(tracker, &item, READ_NOW);
        item_write(tracker, &item);
    }
    return now_ms;
}

int64_t tracker_next_touch_ms(const struct tracker *tracker)
{
    timer_handle first = timers_first(tracker->timers, ALL_STRANDS);
    return first ? item_at(tracker, first).touch_ms : INT64_MAX;
}

/* Those that are still there show which databases a flush spared, before any key is judged. */
static void look_for_survivors(struct tracker *tracker)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    for (int db = 0; db < TIMERS_DATABASES; db++) {
        for (uint64_t i = 1; i <= SURVIVOR_SAMPLES && timers_key_count(tracker->timers, db); i++) {
            timer_handle handle = timers_random(tracker->timers, db, i * golden_ratio);
            struct item item = item_at(tracker, handle);
            item_await(tracker, &item, READ_NOW);
            item_write(tracker, &item);
        }
    }
}

void tracker_doubt(struct tracker *tracker, const struct slot_set *slots, unsigned kinds)
{
    doubts_raise(&tracker->doubts, slots, kinds);
    if (kinds & DOUBT_FLUSH_ONE && kinds & DOUBT_GAP)
        look_for_survivors(tracker);
}

uint32_t tracker_epoch(const struct tracker *tracker)
{
    return tracker->doubts.epoch;
}

void tracker_set_full(struct tracker *tracker, bool full)
{
    tracker->full = full;
}

struct visit {
    void (*visit)(void *context, const struct item *item);
    void *context;
    size_t keys;
    size_t bytes;
};

static void visit_timer(void *context, const struct timer *timer)
{
    struct visit *visit = context;
    visit->keys++;
    visit->bytes += timer->key.size + timer->value.size;
    struct item item;
    item_decode(timer, &item);
    if (item_has(&item, ITEM_TRACKED))
        visit->visit(visit->context, &item);
}

static bool walk_slice(const struct tracker *tracker, struct tracker_walk *walk, struct visit visit)
{
    for (int steps = 0; walk->db < TIMERS_DATABASES; steps++) {
        if (steps >= TIMERS_DATABASES + SLICE_KEYS || visit.keys >= SLICE_KEYS ||
            visit.bytes >= SLICE_BYTES)
            return true;
        walk->cursor = timers_scan(tracker->timers, walk->db, walk->cursor, visit_timer, &visit);
        walk->db += walk->cursor == 0;
    }
    return false;
}

static void collect_if_doubted(void *context, const struct item *item)
{
    struct tracker *tracker = context;
    bool left_alone = !item_has(item, ITEM_AWAITED) &&
                      (item->touch_ms == TIMER_NO_DEADLINE || item_has(item, ITEM_NEWS));
    if ((left_alone || item_doubts(tracker, item)) &&
        tracker->calls.is_active(tracker->context, item->name.key))
        key_queue_push(&tracker->doubted, item->name, 0);
}

bool tracker_review(struct tracker *tracker, struct tracker_walk *walk, int64_t now_ms)
{
    bool more = walk_slice(tracker, walk, (struct visit){collect_if_doubted, tracker, 0, 0});
    struct db_key key;
    struct item item;
    while (key_queue_pop(&tracker->doubted, &key, NULL)) {
        walk->doubted++;
        if (!item_find(tracker, key, &item) || item_has(&item, ITEM_AWAITED))
            continue;
        /* Overdue keys are left to tracker_touch_due, which keeps them in order. */
        if (item.state.deadline_ms < now_ms)
            item.touch_ms = item.state.deadline_ms;
        else
            item_await(tracker, &item, READ_SOON);
        item_write(tracker, &item);
    }
    return more;
}

struct visitor {
    tracked_key_fn *visit;
    void *context;
};

static void visit_tracked(void *context, const struct item *item)
{
    const struct visitor *visitor = context;
    struct tracked_key tracked = item_tracked(item);
    visitor->visit(visitor->context, &tracked);
}

bool tracker_visit(const struct tracker *tracker, struct tracker_walk *walk, tracked_key_fn *visit,
                   void *context)
{
    struct visitor visitor = {visit, context};
    return walk_slice(tracker, walk, (struct visit){visit_tracked, &visitor, 0, 0});
}

bool tracker_tidy(struct tracker *tracker, bool settled, int64_t now_ms)
{
    return (settled && fired_age(tracker->fired, now_ms)) || timers_tidy(tracker->fired) ||
           timers_tidy(tracker->timers);
}

size_t tracker_count(const struct tracker *tracker)
{
    return tracker->count;
}

const struct timers *tracker_timers(const struct tracker *tracker)
{
    return tracker->timers;
}
