#include "keyspace/keys.h"

#include <stdio.h>

#include "base/clock.h"
#include "config/settings.h"
#include "store/store.h"

static void reveal(struct keys *keys, uint64_t sequence)
{
    if (sequence > keys->reveals)
        keys->reveals = sequence;
}

void keys_reveal_database(struct keys *keys, int db)
{
    reveal(keys, journal_database_rests_on(keys->journal, db));
}

static void point_at(struct keys *keys, struct key *key, timer_handle handle)
{
    key->handle = handle;
    if (handle)
        timers_read(keys->timers, handle, &key->timer);
    else
        key->timer = (struct timer){key->timer.db, key->name, BYTES(""), TIMER_NO_DEADLINE, 0};
}

static void apply(struct keys *keys, struct key *key, const struct record *record)
{
    watched_touch(&keys->watched, record->timer.db, record->timer.key);
    point_at(keys, key, record_apply(keys->timers, record, key->handle));
}

static void change(struct keys *keys, struct key *key, struct record *record)
{
    record->timer.db = key->timer.db;
    record->timer.key = key->name;
    journal_append(keys->journal, record);
    reveal(keys, record->timer.sequence);
    apply(keys, key, record);
}

/* Nothing waits for the removal to be durable. If a crash undoes it, the key is still due at the
 * next start and fires again, with the same id. */
static void fire(struct keys *keys, struct key *key)
{
    notify(keys, NOTIFY_EXPIRED, &key->timer);
    journal_note_absence(keys->journal, key->timer.db, key->name, key->timer.sequence);
    struct record removal = {.kind = RECORD_REMOVE, .timer = key->timer};
    journal_append(keys->journal, &removal);
    apply(keys, key, &removal);
    keys->expired++;
}

bool keys_fire_due(struct keys *keys, strand_set among)
{
    int64_t until_us = clock_monotonic_us() + KEYSPACE_SLICE_US;
    do {
        struct key key = {.handle = timers_first(keys->timers, among)};
        if (!key.handle)
            return true;
        timers_read(keys->timers, key.handle, &key.timer);
        if (!keys_is_due(keys, key.timer.deadline_ms))
            return true;
        if (store_is_spent(keys->store))
            return false;
        key.name = key.timer.key;
        fire(keys, &key);
    } while (clock_monotonic_us() < until_us);
    return false;
}

/* Reads and cancels go on when the store is spent, and the events of all the due keys that they
 * meet would leave no room for any commit. */
static void end_if_due(struct keys *keys, struct key *key)
{
    if (!keys_is_due(keys, key->timer.deadline_ms))
        return;
    if (!store_is_spent(keys->store)) {
        fire(keys, key);
        return;
    }
    reveal(keys, key->timer.sequence);
    watched_touch(&keys->watched, key->timer.db, key->name);
    key->overdue = key->handle;
    point_at(keys, key, 0);
}

bool keys_find(struct keys *keys, int db, struct bytes name, struct key *key)
{
    key->name = name;
    key->overdue = 0;
    key->timer.db = db;
    point_at(keys, key, timers_find(keys->timers, db, name));
    end_if_due(keys, key);
    if (!key->handle)
        key->timer.sequence = journal_absence_rests_on(keys->journal, db, name);
    reveal(keys, key->timer.sequence);
    return key->handle != 0;
}

bool keys_read(struct keys *keys, int db, struct bytes name, struct key *key)
{
    if (keys_find(keys, db, name, key)) {
        keys->hits++;
        return true;
    }
    keys->misses++;
    notify(keys, NOTIFY_KEYMISS, &key->timer);
    return false;
}

static void add_history(struct keys *keys, enum history_kind kind, const struct timer *timer,
                        struct bytes detail)
{
    history_add(keys->store, &(struct history_entry){
                                 .kind = kind,
                                 .time_ms = keys->now_ms,
                                 .source = BYTES(SETTINGS_KEYSPACE_SOURCE),
                                 .db = timer->db,
                                 .key = timer->key,
                                 .deadline_ms = timer->deadline_ms,
                                 .detail = detail,
                             });
}

static void note_cancel(struct keys *keys, enum history_kind kind, const struct key *key,
                        struct bytes detail)
{
    if (key->timer.deadline_ms != TIMER_NO_DEADLINE)
        add_history(keys, kind, &key->timer, detail);
}

static void put(struct keys *keys, struct key *key, struct bytes value, int64_t deadline_ms)
{
    if (key->overdue) {
        point_at(keys, key, key->overdue);
        key->overdue = 0;
        fire(keys, key);
    }
    struct record record = {RECORD_PUT, .timer = {.value = value, .deadline_ms = deadline_ms}};
    change(keys, key, &record);
}

void keys_put(struct keys *keys, struct key *key, struct bytes value, int64_t deadline_ms)
{
    bool is_new = !key->handle;
    if (deadline_ms == TIMER_NO_DEADLINE)
        note_cancel(keys, HISTORY_OVERWRITTEN, key, BYTES(""));
    put(keys, key, value, deadline_ms);
    if (is_new)
        notify(keys, NOTIFY_NEW, &key->timer);
}

void keys_patch(struct keys *keys, struct key *key, size_t offset, struct bytes patch)
{
    bool is_new = !key->handle;
    if (is_new)
        put(keys, key, offset == 0 ? patch : BYTES(""), TIMER_NO_DEADLINE);
    if (!is_new || offset > 0)
        change(keys, key, &(struct record){RECORD_PATCH, .timer.value = patch, .offset = offset});
    if (is_new)
        notify(keys, NOTIFY_NEW, &key->timer);
}

/* The whole result is journalled, as the source's own records may be compacted away first. */
void keys_copy(struct keys *keys, const struct key *source, struct key *target)
{
    note_cancel(keys, HISTORY_OVERWRITTEN, target, BYTES(""));
    put(keys, target, source->timer.value, source->timer.deadline_ms);
    notify(keys, NOTIFY_NEW, &target->timer);
}

void keys_announce_deadline(struct keys *keys, struct key *key)
{
    notify(keys, NOTIFY_EXPIRE, &key->timer);
    end_if_due(keys, key);
}

void keys_set_deadline(struct keys *keys, struct key *key, int64_t deadline_ms)
{
    change(keys, key, &(struct record){RECORD_DEADLINE, .timer.deadline_ms = deadline_ms});
    keys_announce_deadline(keys, key);
}

bool keys_persist(struct keys *keys, struct key *key)
{
    if (key->timer.deadline_ms == TIMER_NO_DEADLINE)
        return false;
    note_cancel(keys, HISTORY_PERSISTED, key, BYTES(""));
    change(keys, key, &(struct record){RECORD_DEADLINE, .timer.deadline_ms = TIMER_NO_DEADLINE});
    notify(keys, NOTIFY_PERSIST, &key->timer);
    return true;
}

static void remove_key(struct keys *keys, struct key *key, enum notification notification)
{
    struct record removal = {.kind = RECORD_REMOVE, .timer = key->timer};
    journal_append(keys->journal, &removal);
    journal_note_absence(keys->journal, key->timer.db, key->name, removal.timer.sequence);
    reveal(keys, removal.timer.sequence);
    notify(keys, notification, &removal.timer); /* While the last value is still there. */
    apply(keys, key, &removal);
}

void keys_delete(struct keys *keys, struct key *key)
{
    note_cancel(keys, HISTORY_DELETED, key, BYTES(""));
    remove_key(keys, key, NOTIFY_DEL);
}

void keys_move(struct keys *keys, struct key *source, struct key *target)
{
    bool renames = source->timer.db == target->timer.db;
    char database[sizeof "db -2147483648"];
    snprintf(database, sizeof database, "db %d", target->timer.db);
    note_cancel(keys, HISTORY_RENAMED, source, renames ? target->name : bytes_of(database));
    keys_copy(keys, source, target);
    remove_key(keys, source, renames ? NOTIFY_RENAME_FROM : NOTIFY_MOVE_FROM);
    notify(keys, renames ? NOTIFY_RENAME_TO : NOTIFY_MOVE_TO, &target->timer);
}

void keys_flush(struct keys *keys, int db)
{
    if (timers_key_count(keys->timers, db) > 0) {
        struct record flush = {RECORD_FLUSH, .timer = {.db = db, .deadline_ms = TIMER_NO_DEADLINE}};
        if (timers_deadline_count(keys->timers, db) > 0)
            add_history(keys, HISTORY_FLUSHED, &flush.timer, BYTES(""));
        watched_touch_all(&keys->watched, db, keys->timers);
        journal_append(keys->journal, &flush);
        record_apply(keys->timers, &flush, 0);
    }
    keys_reveal_database(keys, db);
}
