#include "group/saving.h"

#include "base/clock.h"
#include "base/task.h"
#include "group/state.h"
#include "outbox/outbox.h"
#include "store/store.h"
#include "watch/watch.h"

static void pack_member(struct buffer *out, const struct member *member)
{
    pack_string(out, bytes_of(member->source));
    pack_string(out, bytes_of(member->group));
    pack_string(out, buffer_bytes(&member->pauses.packed));
    for (int i = 0; i < WATCH_SHARDS; i++) {
        const struct holding *holding = &member->shards[i].holding;
        pack_number(out, holding->exists);
        pack_number(out, holding->is_mirrored);
        pack_number(out, holding->token);
        pack_number(out, holding->epoch);
    }
}

void saving_write(struct groups *groups)
{
    task_cancel(groups->save_task);
    struct buffer *record = &groups->saved;
    record->size = 0;
    pack_number(record, (uint64_t)clock_wall_ms());
    for (size_t i = 0; i < groups->member_count; i++)
        pack_member(record, &groups->members[i]);
    buffer_add(store_begin_record(groups->store, STORE_GROUP), buffer_bytes(record));
    store_end_record(groups->store);
}

void saving_request(struct groups *groups)
{
    task_run_soon(groups->save_task);
}

static void save(void *groups)
{
    saving_write(groups);
}

/* Reads one member's part, and applies it if it is this member's. */
static bool unpack_member(struct unpacker *in, struct member *member)
{
    bool is_own = bytes_equal(unpack_string(in), bytes_of(member->source));
    is_own &= bytes_equal(unpack_string(in), bytes_of(member->group));
    struct bytes pauses = unpack_string(in);
    if (is_own)
        pauses_merge(&member->pauses, pauses);
    for (int i = 0; i < WATCH_SHARDS; i++) {
        struct holding holding = {.exists = unpack_number(in)};
        holding.is_mirrored = unpack_number(in);
        holding.token = unpack_number(in);
        holding.epoch = unpack_number(in);
        if (is_own)
            member->shards[i].holding = holding;
    }
    return is_own;
}

/* What an instance gathered on its own, or in another group, becomes this group's. */
static void bring_everything(struct member *member)
{
    struct outbox *outbox = member->groups->outbox;
    struct watch_status watch;
    watch_status(member->watch, &watch);
    for (int i = 0; i < WATCH_SHARDS; i++)
        member->shards[i].holding.exists =
            watch.tracked > 0 || outbox_pending(outbox) > 0 || outbox_dead(outbox) > 0;
    for (size_t i = 0; i < outbox_destination_count(outbox); i++) {
        const struct destination_status *status = outbox_status(outbox, i);
        if (status->paused)
            pauses_set(&member->pauses, bytes_of(status->settings->name), true, 0);
    }
}

void saving_restore(struct groups *groups)
{
    struct unpacker record = {.rest = buffer_bytes(&groups->saved)};
    bool was_saved = groups->saved.size > 0;
    groups->saved_ms = was_saved ? (int64_t)unpack_number(&record) : clock_wall_ms();
    for (size_t i = 0; i < groups->member_count; i++) {
        struct unpacker in = record;
        bool is_found = false;
        while (!is_found && !in.failed && in.rest.size > 0)
            is_found = unpack_member(&in, &groups->members[i]);
        if (!is_found)
            bring_everything(&groups->members[i]);
    }
    if (was_saved || groups->member_count > 0)
        saving_write(groups);
}

static bool replay(void *context, uint64_t sequence, struct bytes record)
{
    (void)sequence;
    struct groups *groups = context;
    groups->saved.size = 0;
    buffer_add(&groups->saved, record);
    return record.size > 0;
}

static bool sweep(void *context, bool first)
{
    (void)first;
    struct groups *groups = context;
    if (groups->member_count > 0)
        saving_write(groups);
    return false;
}

static size_t live_bytes(void *context)
{
    const struct groups *groups = context;
    return groups->saved.size;
}

void saving_attach(struct groups *groups)
{
    static const struct store_owner_calls calls = {
        .replay = replay, .sweep = sweep, .live_bytes = live_bytes};
    groups->save_task = task_create(groups->loop, save, groups);
    store_attach(groups->store, STORE_GROUP, &calls, groups);
}
