#include "keyspace/journal.h"

#include <stdlib.h>

#include "base/memory.h"
#include "keyspace/limits.h"
#include "store/store.h"

enum { ABSENCE_SLOTS = 4096, SWEEP_SLICE_BYTES = 32 * 1024, SWEEP_SLICE_STEPS = 1024 };
enum { FORESEE_FROM_KEYS = 1000000 }; /* The index of fewer stays in the processor's cache. */

struct journal {
    struct store *store;
    struct timers *timers;
    void (*committed)(void *context);
    void *context;

    uint64_t last_write[KEYSPACE_DATABASES];
    uint64_t any_absence[KEYSPACE_DATABASES]; /* The last flush, or replayed removal. */
    /* Removed keys leave no trace in the timers. Keys that share a slot here only wait a little
     * longer than they must. */
    uint64_t absences[ABSENCE_SLOTS];
    uint64_t last_absence;

    int sweep_db;
    uint64_t sweep_cursor;
    size_t swept_bytes;
};

static uint64_t append(struct journal *journal, const struct record *record)
{
    record_pack(store_begin_record(journal->store, STORE_KEYSPACE), record);
    return store_end_record(journal->store);
}

void journal_append(struct journal *journal, struct record *record)
{
    uint64_t sequence = append(journal, record);
    record->timer.sequence = sequence;
    journal->last_write[record->timer.db] = sequence;
    if (record->kind == RECORD_FLUSH)
        journal->any_absence[record->timer.db] = sequence;
}

static size_t absence_slot(int db, struct bytes key)
{
    return (bytes_hash(key) + (unsigned)db) % ABSENCE_SLOTS;
}

static uint64_t later(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

void journal_note_absence(struct journal *journal, int db, struct bytes key, uint64_t sequence)
{
    if (sequence <= store_durable_sequence(journal->store))
        return;
    uint64_t *slot = &journal->absences[absence_slot(db, key)];
    *slot = later(*slot, sequence);
    journal->last_absence = later(journal->last_absence, sequence);
}

uint64_t journal_absence_rests_on(const struct journal *journal, int db, struct bytes key)
{
    if (journal->last_absence <= store_durable_sequence(journal->store))
        return journal->any_absence[db];
    return later(journal->any_absence[db], journal->absences[absence_slot(db, key)]);
}

uint64_t journal_database_rests_on(const struct journal *journal, int db)
{
    return journal->last_write[db];
}

/* A key that is overdue stays: a later record may still move its deadline, and otherwise it fires
 * once the keyspace has started. */
static bool replay(void *context, uint64_t sequence, struct bytes packed)
{
    struct journal *journal = context;
    struct record record;
    if (!record_unpack(packed, sequence, &record))
        return false;
    record_apply(journal->timers, &record, 0);
    /* A crash may have left this record written but not synced, until this run's first commit. */
    journal->last_write[record.timer.db] = sequence;
    if (record.kind == RECORD_REMOVE || record.kind == RECORD_FLUSH)
        journal->any_absence[record.timer.db] = sequence;
    while (record.kind == RECORD_FLUSH && timers_tidy(journal->timers))
        continue;
    return true;
}

static void foresee(void *context, const struct bytes *records, size_t count)
{
    struct journal *journal = context;
    if (timers_total_keys(journal->timers) < FORESEE_FROM_KEYS)
        return;
    struct bytes keys[TIMERS_PREFETCH_KEYS];
    size_t key_count = 0;
    int db = 0;
    for (size_t i = 0; i < count && key_count < TIMERS_PREFETCH_KEYS; i++) {
        struct record record;
        if (record_unpack(records[i], UINT64_MAX, &record)) {
            db = record.timer.db;
            keys[key_count++] = record.timer.key;
        }
    }
    timers_prefetch(journal->timers, db, keys, key_count);
}

static void sweep_key(void *context, const struct timer *timer)
{
    struct journal *journal = context;
    append(journal, &(struct record){.kind = RECORD_SWEPT, .timer = *timer});
    journal->swept_bytes += timer->key.size + timer->value.size + RECORD_OVERHEAD_BYTES;
}

static bool sweep(void *context, bool first)
{
    struct journal *journal = context;
    if (first) {
        journal->sweep_db = 0;
        journal->sweep_cursor = 0;
    }
    journal->swept_bytes = 0;
    for (int step = 0; step < SWEEP_SLICE_STEPS && journal->swept_bytes < SWEEP_SLICE_BYTES &&
                       journal->sweep_db < KEYSPACE_DATABASES;
         step++) {
        journal->sweep_cursor = timers_scan(journal->timers, journal->sweep_db,
                                            journal->sweep_cursor, sweep_key, journal);
        if (journal->sweep_cursor == 0)
            journal->sweep_db++;
    }
    return journal->sweep_db < KEYSPACE_DATABASES;
}

static size_t live_bytes(void *context)
{
    const struct journal *journal = context;
    return timers_payload_bytes(journal->timers) +
           timers_total_keys(journal->timers) * RECORD_OVERHEAD_BYTES;
}

static void on_committed(void *context)
{
    struct journal *journal = context;
    journal->committed(journal->context);
}

struct journal *journal_create(struct store *store, struct timers *timers,
                               void (*committed)(void *context), void *context)
{
    static const struct store_owner_calls calls = {.replay = replay,
                                                   .sweep = sweep,
                                                   .live_bytes = live_bytes,
                                                   .committed = on_committed,
                                                   .foresee = foresee};
    struct journal *journal = memory_zeroed(1, sizeof *journal);
    journal->store = store;
    journal->timers = timers;
    journal->committed = committed;
    journal->context = context;
    store_attach(store, STORE_KEYSPACE, &calls, journal);
    return journal;
}

void journal_destroy(struct journal *journal)
{
    free(journal);
}
