#include "group/member.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/task.h"
#include "group/beats.h"
#include "group/budget.h"
#include "group/chores.h"
#include "group/messages.h"
#include "group/problem.h"
#include "group/recall.h"
#include "group/saving.h"
#include "group/shard.h"
#include "group/writing.h"
#include "outbox/outbox.h"
#include "outbox/sharing.h"
#include "route/rules.h"

enum { STEP_BUDGET_US = 500 };

void member_step_by(struct member *member, int64_t monotonic_ms)
{
    if (monotonic_ms >= member->step_at_ms)
        return;
    member->step_at_ms = monotonic_ms;
    task_run_after(member->step, monotonic_ms - clock_monotonic_ms());
}

void member_step_soon(struct member *member)
{
    member_step_by(member, 0);
}

void member_set_active(struct member *member, uint64_t shards)
{
    member->active = shards;
    watch_set_active(member->watch, shards);
}

void member_apply(struct shard *shard, struct watch_notification *notification)
{
    notification->number = ++shard->member->applied;
    progress_open(&shard->progress, notification);
    watch_apply(shard->member->watch, notification);
    writing_expect(shard);
}

struct shard *member_shard_of(struct groups *groups, const struct event_fields *fields)
{
    if (bytes_equal(fields->type, BYTES(EVENT_GAP)))
        return NULL;
    for (size_t i = 0; i < groups->member_count; i++) {
        if (bytes_equal(fields->source, bytes_of(groups->members[i].source)))
            return &groups->members[i].shards[watch_shard_of(fields->key)];
    }
    return NULL;
}

uint64_t member_held(const struct member *member, int64_t now_ms)
{
    uint64_t held = 0;
    for (int i = 0; i < WATCH_SHARDS; i++) {
        if (shard_is_valid(&member->shards[i], now_ms))
            held |= member->shards[i].bit;
    }
    return held;
}

static void apply_pauses(struct member *member)
{
    struct groups *groups = member->groups;
    groups->is_applying_pauses = true;
    for (size_t i = 0; i < outbox_destination_count(groups->outbox); i++) {
        const struct destination_status *status = outbox_status(groups->outbox, i);
        struct bytes name = bytes_of(status->settings->name);
        bool paused;
        if (pauses_get(&member->pauses, name, &paused) && paused != status->paused)
            outbox_pause(groups->outbox, name.data, paused);
    }
    groups->is_applying_pauses = false;
}

void member_merge_pauses(struct member *member, struct bytes packed)
{
    if (pauses_merge(&member->pauses, packed)) {
        apply_pauses(member);
        saving_request(member->groups);
    }
}

static void on_heard(void *context, const char *master, int db, struct bytes key, struct bytes type)
{
    struct member *member = context;
    struct shard *shard = &member->shards[watch_shard_of(key)];
    struct watch_notification notification = {
        .master = master, .db = db, .key = key, .type = type, .heard_ms = clock_wall_ms()};
    int64_t now_ms = clock_monotonic_ms();
    recall_add(member->recall, shard->number, &notification, now_ms);
    if (member->active & shard->bit && shard_is_valid(shard, now_ms))
        member_apply(shard, &notification);
}

static void on_message(void *context, const char *master, struct bytes channel,
                       struct bytes payload)
{
    struct member *member = context;
    if (bytes_equal(channel, bytes_of(member->channel)))
        beats_hear(member, master, payload);
    else if (bytes_equal(channel, bytes_of(member->inbox)))
        messages_receive(member, payload);
    else
        beats_hear_greeting(member, payload);
}

static void on_deaf(void *context)
{
    struct member *member = context;
    recall_deaf(member->recall);
    member->followed = 0;
    member->beats.before_deaf = member->beats.sent;
    if (member->active && member->owed_gap_ms == 0)
        member->owed_gap_ms = member->checkpoint.time_ms;
    beats_hurry(member);
}

static void on_tracked(void *context, int db, struct bytes key, struct bytes record)
{
    struct member *member = context;
    writing_put(&member->shards[watch_shard_of(key)], mirror_key_field(&member->field, db, key),
                record);
}

/* A client that a reload replaced never answers. */
static void follow_client(struct member *member)
{
    struct redis_client *client = watch_client(member->watch);
    if (client == member->client)
        return;
    member->client = client;
    for (int i = 0; i < WATCH_SHARDS; i++)
        shard_lose_calls(&member->shards[i]);
}

static void update_share(struct member *member, int64_t now_ms)
{
    roster_share_out(&member->roster);
    const struct peer *self = roster_find(&member->roster, member->id);
    member->is_deaf = member->roster.count > 1 && !watch_is_hearing(member->watch) &&
                      now_ms - member->beats.current_as_of_ms >= SILENCE_MS;
    member->share = self && !member->is_leaving && !member->is_deaf ? self->share : 0;
    member->is_standing_aside = member->is_deaf || (self && self->standing == STANDING_ASIDE);
    member->held_by_others = roster_held_by_others(&member->roster, member->id);
}

static void update_joining(struct member *member, int64_t now_ms)
{
    const struct peer *self = roster_find(&member->roster, member->id);
    bool has_joined =
        self && self->card.followed == UINT64_MAX && !(member->share & ~member->active);
    if (has_joined || now_ms >= member->join_by_ms || redis_client_problem(member->client))
        member->join_by_ms = 0;
}

static void wake_outbox(struct member *member)
{
    member->must_wake = false;
    bool any_gated = false;
    for (int i = 0; i < WATCH_SHARDS; i++) {
        any_gated |= member->shards[i].is_gated;
        member->shards[i].is_gated = false;
    }
    if (any_gated)
        outbox_wake(member->groups->outbox);
}

static void step(void *context)
{
    struct member *member = context;
    int64_t start_us = clock_monotonic_us();
    int64_t now_ms = clock_monotonic_ms();
    member->step_at_ms = INT64_MAX;
    member_step_by(member, now_ms + TICK_MS);
    follow_client(member);
    beats_advance_checkpoint(member);
    update_share(member, now_ms);
    update_joining(member, now_ms);
    for (int i = 0; i < WATCH_SHARDS; i++)
        shard_step(&member->shards[i], now_ms, clock_monotonic_us() - start_us < STEP_BUDGET_US);
    chores_start(member);
    if (member->must_wake)
        wake_outbox(member);
    if (beats_step(member, now_ms)) {
        recall_trim(member->recall, now_ms);
        budget_update(member, now_ms);
        problem_update(member, now_ms);
    }
}

static void add_texts(struct buffer *out, const struct text_list *list)
{
    pack_number(out, list->count);
    for (size_t i = 0; i < list->count; i++)
        pack_string(out, bytes_of(list->items[i]));
}

/* Of all that decides which events there are and where they go; a destination's own settings may
 * differ between members. */
static uint64_t hash_routes(const struct settings *settings, const struct watch_settings *watch)
{
    struct buffer packed = {0};
    pack_string(&packed, bytes_of(watch->prefix));
    pack_number(&packed, watch->track);
    for (size_t i = 0; i < settings->route_count; i++) {
        const struct route_settings *route = &settings->routes[i];
        if (!route_takes_source(route, bytes_of(watch->name)))
            continue;
        add_texts(&packed, &route->tags);
        pack_string(&packed, bytes_of(route->match));
        pack_number(&packed, (uint64_t)route->db);
        add_texts(&packed, &route->events);
        pack_number(&packed, route->value);
        add_texts(&packed, &route->to);
    }
    uint64_t hash = XXH3_64bits(packed.data, packed.size);
    buffer_free(&packed);
    return hash;
}

void member_configure(struct member *member)
{
    const struct settings *settings = member->groups->settings;
    uint64_t routes = hash_routes(settings, &settings->watches[member->watch_index]);
    if (routes != member->routes) {
        member->routes = routes;
        member->routes_since_ms = clock_wall_ms();
    }
    follow_client(member);
    apply_pauses(member);
    budget_share_rates(member->groups);
    beats_hurry(member);
}

void member_init(struct member *member, struct groups *groups, size_t watch_index,
                 struct watch *watch)
{
    static const struct watch_sharing_calls calls = {on_message, on_heard, on_deaf, on_tracked};
    const struct watch_settings *settings = &groups->settings->watches[watch_index];
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    uint64_t id = event_id_random().nonce >> 1 | 1;
    *member = (struct member){
        .groups = groups,
        .watch_index = watch_index,
        .watch = watch,
        .source = memory_copy_text(settings->name),
        .group = memory_copy_text(settings->group),
        .name = memory_format("%s/%06" PRIx64, host, groups->instance >> 40),
        .id = id,
        .channel = memory_format("knell:group:%s", settings->group),
        .inbox = messages_inbox(settings->group, id),
        .recall = recall_create(),
        .receipts = id >> 24,
        .step = task_create(groups->loop, step, member),
        .step_at_ms = INT64_MAX,
    };
    member->channels[0] = member->inbox;
    member->channels[1] = ALL_GROUPS_CHANNEL;
    member->channels[2] = member->channel;
    for (int i = 0; i < WATCH_SHARDS; i++)
        shard_init(&member->shards[i], member, i);
    chores_init(member);
    watch_share(watch, member->channels, &calls, member);
}

void member_free(struct member *member)
{
    for (int i = 0; i < WATCH_SHARDS; i++)
        shard_free(&member->shards[i]);
    chores_free(member);
    task_destroy(member->step);
    recall_destroy(member->recall);
    roster_free(&member->roster);
    reaches_free(&member->reaches);
    map_free(&member->beats.other_groups, NULL);
    map_free(&member->slow_destinations, NULL);
    buffer_free(&member->pauses.packed);
    buffer_free(&member->checkpoint.evidence);
    buffer_free(&member->field);
    buffer_free(&member->value);
    free(member->statuses);
    free(member->source);
    free(member->group);
    free(member->name);
    free(member->channel);
    free(member->inbox);
}
