/* Every watched Redis together, as one owner of records in the store. */
#include <stdlib.h>

#include "base/log.h"
#include "base/memory.h"
#include "store/store.h"
#include "watch/journal.h"
#include "watch/source.h"

struct watches {
    struct store *store;
    struct settings *settings;
    struct watch **all;
    size_t count;
    struct map unknown_sources; /* Names that only the journal has. */
    size_t sweeping;
    struct tracker_walk sweep_walk;
};

static struct watch *find(const struct watches *watches, struct bytes name)
{
    for (size_t i = 0; i < watches->count; i++) {
        if (bytes_equal(watches->all[i]->name, name))
            return watches->all[i];
    }
    return NULL;
}

static bool replay(void *context, uint64_t sequence, struct bytes record)
{
    struct watches *watches = context;
    struct unpacker in = {.rest = record};
    uint64_t kind = unpack_number(&in);
    struct bytes name = unpack_string(&in);
    if (in.failed)
        return false;
    struct watch *watch = find(watches, name);
    if (watch)
        return journal_replay(watch, kind, &in, sequence);
    if (kind == JOURNAL_DROP)
        map_remove(&watches->unknown_sources, name);
    else
        map_put(&watches->unknown_sources, name, watches);
    return true;
}

static void sweep_key(void *watch, const struct tracked_key *tracked)
{
    journal_key(watch, tracked, false);
}

static bool sweep(void *context, bool first)
{
    struct watches *watches = context;
    if (first) {
        watches->sweeping = 0;
        watches->sweep_walk = (struct tracker_walk){0};
    }
    if (watches->sweeping == watches->count)
        return false;
    struct watch *watch = watches->all[watches->sweeping];
    if (!tracker_visit(watch->tracker, &watches->sweep_walk, sweep_key, watch)) {
        journal_heard(watch);
        watches->sweeping++;
        watches->sweep_walk = (struct tracker_walk){0};
    }
    return watches->sweeping < watches->count;
}

/* The tracker's own header on each value is about the size of a record's other fields. */
static size_t live_bytes(void *context)
{
    const struct watches *watches = context;
    size_t bytes = 0;
    for (size_t i = 0; i < watches->count; i++) {
        const struct watch *watch = watches->all[i];
        bytes += timers_payload_bytes(tracker_timers(watch->tracker)) +
                 tracker_count(watch->tracker) * watch->name.size;
    }
    return bytes;
}

static void committed(void *context)
{
    const struct watches *watches = context;
    for (size_t i = 0; i < watches->count; i++)
        source_wake(watches->all[i]);
}

struct watches *watches_create(struct event_base *loop, struct store *store, struct router *router,
                               struct settings *settings, struct error *error)
{
    static const struct store_owner_calls calls = {
        .replay = replay, .sweep = sweep, .live_bytes = live_bytes, .committed = committed};
    struct watches *watches = memory_zeroed(1, sizeof *watches);
    watches->store = store;
    watches->settings = settings_retain(settings);
    watches->all = memory_zeroed(settings->watch_count, sizeof *watches->all);
    for (size_t i = 0; i < settings->watch_count; i++) {
        watches->all[i] =
            source_create(loop, store, router, settings, &settings->watches[i], error);
        if (!watches->all[i]) {
            watches_destroy(watches);
            return NULL;
        }
        watches->count++;
    }
    store_attach(store, STORE_WATCH, &calls, watches);
    return watches;
}

static void drop_unknown(void *context, struct bytes name, void *value)
{
    (void)value;
    const struct watches *watches = context;
    log_warning("redis %.*s is no longer in the configuration: the keys that were tracked there "
                "are dropped, and will not fire",
                BYTES_PRINT(name));
    journal_drop(watches->store, name);
}

void watches_start(struct watches *watches)
{
    map_each(&watches->unknown_sources, drop_unknown, watches);
    map_free(&watches->unknown_sources, NULL);
    for (size_t i = 0; i < watches->count; i++)
        source_start(watches->all[i]);
}

void watches_configure(struct watches *watches, struct settings *settings)
{
    for (size_t i = 0; i < watches->count; i++)
        source_configure(watches->all[i], settings, &settings->watches[i]);
    settings_retain(settings);
    settings_release(watches->settings);
    watches->settings = settings;
}

void watches_stop(struct watches *watches)
{
    for (size_t i = 0; i < watches->count; i++)
        source_stop(watches->all[i]);
}

void watches_destroy(struct watches *watches)
{
    if (!watches)
        return;
    for (size_t i = 0; i < watches->count; i++)
        source_destroy(watches->all[i]);
    free(watches->all);
    map_free(&watches->unknown_sources, NULL);
    settings_release(watches->settings);
    free(watches);
}

struct watch *watches_get(const struct watches *watches, size_t index)
{
    return watches->all[index];
}

void watch_describe_needs(const struct settings *settings, const struct watch_settings *watch,
                          struct buffer *flags, struct buffer *acl)
{
    struct needs needs;
    needs_find(&needs, settings, watch);
    buffer_add_text(flags, needs.flags.letters);
    needs_add_acl(acl, &needs, watch);
    needs_free(&needs);
}
