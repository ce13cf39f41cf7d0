#include "keyspace/expiry.h"

#include <stdlib.h>

#include "base/alarm.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/task.h"
#include "keyspace/keys.h"
#include "route/router.h"
#include "store/store.h"

enum { SPENT_STORE_POLL_MS = 5, REST_POLL_MS = 1, LONGEST_REST_MS = 2000 };

struct expiry {
    struct keys *keys;
    struct alarm *alarm;
    int64_t alarm_ms;
    struct task *next_slice;
    bool busy; /* The next slice is asked for. */
    bool stopped;
    int64_t behind_since_ms; /* Monotonic; 0 while no key is left due. */
    strand_set had_turn;
};

/* The alarm only ever moves earlier. When the first key is cancelled or re-armed, as most are, one
 * needless ring costs less than a system call each time. */
static void set_alarm(struct expiry *expiry, strand_set among)
{
    struct timers *timers = expiry->keys->timers;
    timer_handle handle = timers_first(timers, among);
    if (!handle)
        return;
    struct timer first;
    timers_read(timers, handle, &first);
    if (first.deadline_ms < expiry->alarm_ms) {
        expiry->alarm_ms = first.deadline_ms;
        alarm_set(expiry->alarm, first.deadline_ms);
    }
}

/* A due key is stored already, and its event would have to be stored again to wait for a sated
 * destination. So it rests, unless a subscriber may want it now. What lasts is a backlog, though,
 * which belongs on disk. */
static strand_set resting_strands(const struct expiry *expiry)
{
    bool may_rest = expiry->behind_since_ms > 0 && pubsub_is_idle(&expiry->keys->pubsub) &&
                    clock_monotonic_ms() - expiry->behind_since_ms < LONGEST_REST_MS;
    return may_rest ? router_sated(expiry->keys->router) : 0;
}

/* True if nothing is left due among these. Otherwise the strand that is first has had its turn. */
static bool fire_among(struct expiry *expiry, strand_set among)
{
    struct keys *keys = expiry->keys;
    if (keys_fire_due(keys, among))
        return true;
    expiry->had_turn |= timers_first_strand(keys->timers, among);
    return false;
}

/* Bundles take turns when more is due than one slice fires, so one's burst delays no other. */
static bool fire_in_turns(struct expiry *expiry, strand_set among)
{
    /* Asked each time, as a reload may have tied more strands together. */
    strand_set waiting = router_bundle(expiry->keys->router, expiry->had_turn);
    if (waiting && !fire_among(expiry, among & ~waiting))
        return false;
    expiry->had_turn = 0;
    return fire_among(expiry, among);
}

static void run_slice(void *context)
{
    struct expiry *expiry = context;
    struct keys *keys = expiry->keys;
    keys->now_ms = clock_wall_ms();
    strand_set resting = resting_strands(expiry);
    bool fired_all = fire_in_turns(expiry, ~resting);
    if (fired_all && !resting)
        expiry->behind_since_ms = 0;
    else if (expiry->behind_since_ms == 0)
        expiry->behind_since_ms = clock_monotonic_ms();

    expiry->busy = !fired_all || (timers_needs_tidy(keys->timers) && timers_tidy(keys->timers));
    if (expiry->busy) {
        task_run_after(expiry->next_slice, store_is_spent(keys->store) ? SPENT_STORE_POLL_MS : 0);
        return;
    }
    set_alarm(expiry, ~resting);
    if (resting && !task_is_pending(expiry->next_slice))
        task_run_after(expiry->next_slice, REST_POLL_MS);
}

void expiry_review(struct expiry *expiry)
{
    if (!expiry->busy && !expiry->stopped)
        run_slice(expiry);
}

static void on_alarm(void *context)
{
    struct expiry *expiry = context;
    expiry->alarm_ms = ALARM_NEVER;
    expiry_review(expiry);
}

void expiry_start(struct expiry *expiry)
{
    expiry->busy = true;
    task_run_after(expiry->next_slice, 0);
}

void expiry_stop(struct expiry *expiry)
{
    expiry->stopped = true;
    task_cancel(expiry->next_slice);
}

struct expiry *expiry_create(struct event_base *loop, struct keys *keys, struct error *error)
{
    struct expiry *expiry = memory_allocate(sizeof *expiry);
    *expiry = (struct expiry){
        .keys = keys,
        .alarm = alarm_create(loop, on_alarm, expiry, error),
        .alarm_ms = ALARM_NEVER,
        .next_slice = task_create(loop, run_slice, expiry),
    };
    if (expiry->alarm)
        return expiry;
    expiry_destroy(expiry);
    return NULL;
}

void expiry_destroy(struct expiry *expiry)
{
    if (!expiry)
        return;
    alarm_destroy(expiry->alarm);
    task_destroy(expiry->next_slice);
    free(expiry);
}
