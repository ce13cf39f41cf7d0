/* One watched Redis from creation to the end, and the tasks that drive it. */
#include "watch/source.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/alarm.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/task.h"
#include "route/router.h"

enum { TICK_MS = 1000, AMPLE_TOUCHES = 256, MAX_BACKLOG_FOR_TOUCHES = 64 * 1024 };

static int64_t floor_ms(int64_t time_us)
{
    return time_us / 1000 - (time_us % 1000 < 0);
}

int64_t source_now_ms(const struct watch *watch)
{
    return floor_ms(clock_wall_us() + watch->clock_offset_us);
}

void source_follow_clocks(struct watch *watch)
{
    bool first = true;
    struct master *master;
    LIST_FOREACH (master, &watch->masters, link) {
        if (master->ready && (first || master->clock_offset_us > watch->clock_offset_us))
            watch->clock_offset_us = master->clock_offset_us;
        first &= !master->ready;
    }
    source_wake(watch);
}

void source_wake(struct watch *watch)
{
    if (watch->running && !watch->in_turn)
        task_run_soon(watch->turn);
}

/* The alarm rings only after the loop has polled, and the next turn sets it afresh. */
void source_wake_after_poll(struct watch *watch)
{
    alarm_set(watch->due, 0);
}

/* While every master has plenty to touch, the keys that are first can wait where they are. Those
 * for other destinations then do not have to queue behind them. Returns when to call again. */
static int64_t touch_due(struct watch *watch)
{
    size_t least_backlog = SIZE_MAX;
    size_t most_backlog = 0;
    const struct master *master;
    LIST_FOREACH (master, &watch->masters, link) {
        if (master->ready) {
            least_backlog = MIN(least_backlog, master->reader.urgent.count);
            most_backlog = MAX(most_backlog, master->reader.urgent.count);
        }
    }
    if (least_backlog == SIZE_MAX || most_backlog > MAX_BACKLOG_FOR_TOUCHES)
        return INT64_MAX;

    int64_t now_ms = source_now_ms(watch);
    int64_t next_ms = least_backlog < AMPLE_TOUCHES
                          ? tracker_touch_due(watch->tracker, ALL_STRANDS, now_ms)
                          : now_ms + 1;
    strand_set first = timers_first_strand(tracker_timers(watch->tracker), ALL_STRANDS);
    strand_set others = ~router_bundle(watch->router, first);
    int64_t others_next_ms = tracker_touch_due(watch->tracker, others, now_ms);
    return MIN(next_ms, others_next_ms);
}

static void take_turn(void *context)
{
    struct watch *watch = context;
    watch->in_turn = true;
    int64_t next_ms = touch_due(watch);
    alarm_set(watch->due,
              next_ms == INT64_MAX ? ALARM_NEVER : next_ms - floor_ms(watch->clock_offset_us));
    struct master *master;
    LIST_FOREACH (master, &watch->masters, link)
        reader_send(master);
    watch->in_turn = false;
    source_advance_rounds(watch);
    gaps_announce_if_over(watch);
}

static void tidy(void *context)
{
    struct watch *watch = context;
    bool at_rest = watch->review.settled && masters_all_hear(watch);
    const struct master *master;
    LIST_FOREACH (master, &watch->masters, link)
        at_rest &= !master->scan.running;
    if (tracker_tidy(watch->tracker, at_rest, source_now_ms(watch)))
        task_run_after(watch->tidy, 0);
}

static void tick(void *context)
{
    struct watch *watch = context;
    task_run_after(watch->tick, TICK_MS);
    gaps_tick(watch);
    review_save_evidence(watch, false);
    tidy(watch);
}

static void take_settings(struct watch *watch, const struct settings *settings,
                          const struct watch_settings *own)
{
    watch->settings = own;
    watch->name = bytes_of(own->name);
    watch->forwards = router_forwards(watch->router, watch->name);
    needs_free(&watch->needs);
    needs_find(&watch->needs, settings, own);
}

struct watch *source_create(struct event_base *loop, struct store *store, struct router *router,
                            const struct settings *settings, const struct watch_settings *own,
                            struct error *error)
{
    struct watch *watch = memory_zeroed(1, sizeof *watch);
    watch->loop = loop;
    watch->store = store;
    watch->router = router;
    watch->active_shards = UINT64_MAX;
    take_settings(watch, settings, own);
    watch->tracker = tracker_create(&source_tracker_calls, watch);
    watch->turn = task_create(loop, take_turn, watch);
    watch->tick = task_create(loop, tick, watch);
    watch->tidy = task_create(loop, tidy, watch);
    watch->place_strays = task_create(loop, source_place_strays, watch);
    watch->review.next_slice = task_create(loop, review_slice, watch);
    watch->due = alarm_create(loop, take_turn, watch, error);
    if (watch->due)
        watch->client =
            redis_client_create(loop, &own->server, masters_follow_client, watch, error);
    if (!watch->client) {
        error_set(error, "redis %s: %s", own->name, error->message);
        source_destroy(watch);
        return NULL;
    }
    return watch;
}

void source_start(struct watch *watch)
{
    watch->running = true;
    if (!watch->sharing.calls)
        watch->gaps.from_ms = watch->saved_heard_until_ms;
    task_run_after(watch->tick, TICK_MS);
    masters_follow_client(watch);
}

static void replace_client(struct watch *watch)
{
    struct error error;
    struct redis_client *client = redis_client_create(watch->loop, &watch->settings->server,
                                                      masters_follow_client, watch, &error);
    if (!client) {
        log_error("redis %s keeps its old connection settings: %s", watch->settings->name,
                  error.message);
        return;
    }
    review_save_evidence(watch, true);
    struct slot_set all = slot_set_full();
    gaps_begin(watch, &all, gaps_heard_until_ms(watch));
    masters_remove_all(watch);
    questions_give_up(watch, "the configuration was reloaded meanwhile");
    redis_client_destroy(watch->client);
    questions_free(watch);
    watch->client = client;
}

/* Certificates are replaced under the same names. The system's CAs take long to read, so they
 * alone are worth it only while something is wrong. */
static void renew_tls(struct watch *watch)
{
    const struct redis_settings *server = &watch->settings->server;
    struct error error;
    if ((server->tls.ca || server->tls.cert || redis_client_problem(watch->client)) &&
        !redis_client_renew_tls(watch->client, server, &error))
        log_error("redis %s keeps its old certificates: %s", watch->settings->name, error.message);
}

static bool same_text(const char *a, const char *b)
{
    return bytes_equal(bytes_of(a), bytes_of(b));
}

static bool same_server(const struct redis_settings *a, const struct redis_settings *b)
{
    bool same = a->urls.count == b->urls.count && a->timeout_ms == b->timeout_ms &&
                same_text(a->username, b->username) && same_text(a->password, b->password) &&
                same_text(a->sentinel, b->sentinel) &&
                same_text(a->sentinel_username, b->sentinel_username) &&
                same_text(a->sentinel_password, b->sentinel_password) &&
                same_text(a->tls.ca, b->tls.ca) && same_text(a->tls.cert, b->tls.cert) &&
                same_text(a->tls.key, b->tls.key);
    for (size_t i = 0; same && i < a->urls.count; i++)
        same = same_text(a->urls.items[i], b->urls.items[i]);
    return same;
}

void source_configure(struct watch *watch, const struct settings *settings,
                      const struct watch_settings *own)
{
    bool reconnects = !same_server(&watch->settings->server, &own->server);
    struct needs old = watch->needs;
    watch->needs = (struct needs){0};
    take_settings(watch, settings, own);
    bool retracks = old.fingerprint != watch->needs.fingerprint;
    bool resubscribes = !needs_hear_the_same(&old, &watch->needs);
    needs_free(&old);

    if (reconnects)
        replace_client(watch);
    else
        renew_tls(watch);
    if (retracks) {
        struct slot_set all = slot_set_full();
        review_doubt(watch, &all, DOUBT_STALE);
    }
    if (resubscribes && watch->sharing.calls)
        watch->sharing.calls->deaf(watch->sharing.context);
    struct master *master;
    LIST_FOREACH (master, &watch->masters, link) {
        if (retracks || resubscribes)
            listener_follow_routes(master);
    }
}

void source_stop(struct watch *watch)
{
    if (!watch->running)
        return;
    review_save_evidence(watch, true);
    watch->running = false;
    masters_remove_all(watch);
    questions_give_up(watch, "knell is stopping");
    task_cancel(watch->turn);
    task_cancel(watch->tick);
    task_cancel(watch->tidy);
    task_cancel(watch->place_strays);
    task_cancel(watch->review.next_slice);
    alarm_set(watch->due, ALARM_NEVER);
}

void source_destroy(struct watch *watch)
{
    if (!watch)
        return;
    redis_client_destroy(watch->client);
    questions_free(watch);
    alarm_destroy(watch->due);
    task_destroy(watch->turn);
    task_destroy(watch->tick);
    task_destroy(watch->tidy);
    task_destroy(watch->place_strays);
    task_destroy(watch->review.next_slice);
    tracker_destroy(watch->tracker);
    needs_free(&watch->needs);
    key_queue_free(&watch->strays);
    map_free(&watch->awaiting_values, NULL);
    buffer_free(&watch->scratch);
    buffer_free(&watch->evidence);
    buffer_free(&watch->problem);
    free(watch->logged_problem);
    free(watch);
}
