#include "store/compaction.h"

#include <sys/param.h>

#include "base/task.h"
#include "store/record.h"
#include "store/state.h"

enum {
    SLICE_BYTES = 64 * 1024,
    GARBAGE_BYTES = 4 * 1024 * 1024,  /* Less is not worth a sweep, */
    SCARCE_GARBAGE_BYTES = 64 * 1024, /* unless the disk is nearly full. */
    MOST_SLICES_DUE = 64,
    AMPLE_ROOM_BYTES = 1024 * 1024 * 1024,
    REVIEW_MS = 10,
};

static bool sweep_pays(const struct store *store)
{
    int64_t live_bytes = store_live_bytes(store);
    int64_t journal_bytes = store->stats.journal_bytes;
    int64_t worthwhile_bytes = MAX(live_bytes, GARBAGE_BYTES);
    if (writer_room(store->writer)->bytes < GARBAGE_BYTES)
        worthwhile_bytes = MAX(live_bytes / 8, SCARCE_GARBAGE_BYTES);

    /* The owners only estimate. Without real change since the last sweep, the next gains nothing.
     */
    const struct compaction *compaction = &store->compaction;
    int64_t change_bytes =
        journal_bytes - compaction->last_journal_bytes + compaction->last_live_bytes - live_bytes;
    return journal_bytes - live_bytes >= worthwhile_bytes && change_bytes >= worthwhile_bytes / 2;
}

static void begin_sweep(struct store *store)
{
    struct compaction *compaction = &store->compaction;
    task_cancel(compaction->review);
    compaction->sweeping = true;
    compaction->owner = 0;
    compaction->owner_started = false;
    compaction->start_sequence = store_changes(store)->first_sequence;
    compaction->obsolete_bytes = store->stats.journal_bytes;
    for (size_t i = 0; i < store->runs.count; i++)
        store_add_run(store, store->runs.items[i]);
}

static void end_sweep(struct store *store)
{
    struct compaction *compaction = &store->compaction;
    struct buffer *record = store_begin_record(store, (enum store_owner)RECORD_OWNER_STORE);
    pack_number(record, RECORD_COMPACTED);
    pack_number(record, compaction->start_sequence);
    store_end_record(store);

    store->obsolete_before = compaction->start_sequence;
    store->stats.journal_bytes -= compaction->obsolete_bytes;
    store->stats.compactions++;
    compaction->sweeping = false;
    compaction->slices_due = 0;
    compaction->last_journal_bytes = store->stats.journal_bytes + (int64_t)record->size;
    compaction->last_live_bytes = store_live_bytes(store);
}

static void sweep_slice(void *context)
{
    struct store *store = context;
    struct compaction *compaction = &store->compaction;
    uint64_t sequence = store->next_sequence;
    bool (*sweep)(void *context, bool first) = store->owners[compaction->owner].calls.sweep;
    compaction->owner_started =
        sweep && sweep(store->owners[compaction->owner].context, !compaction->owner_started);
    if (!compaction->owner_started && ++compaction->owner == STORE_OWNERS) {
        end_sweep(store);
        return;
    }
    store_hurry(store);
    /* A slice that wrote nothing brings no commit, so nothing else would ask for the next. */
    if (sequence == store->next_sequence ||
        (--compaction->slices_due > 0 && !store_is_congested(store)))
        task_run_after(compaction->task, 0);
}

static void put_off(struct store *store)
{
    store->compaction.reviewed_live_bytes = store_live_bytes(store);
    task_run_after(store->compaction.review, REVIEW_MS);
}

/* While a burst empties the keyspace, a sweep would copy keys that are about to fire. */
static void review(void *context)
{
    struct store *store = context;
    int64_t before_bytes = store->compaction.reviewed_live_bytes;
    if (store_live_bytes(store) < before_bytes - before_bytes / 1024) {
        put_off(store);
    } else if (sweep_pays(store)) {
        begin_sweep(store);
        compaction_advance(store, 0);
    }
}

void compaction_open(struct store *store)
{
    store->compaction.task = task_create(store->loop, sweep_slice, store);
    store->compaction.review = task_create(store->loop, review, store);
}

void compaction_stop(struct store *store)
{
    task_cancel(store->compaction.task);
    task_cancel(store->compaction.review);
}

void compaction_close(struct store *store)
{
    task_destroy(store->compaction.task);
    task_destroy(store->compaction.review);
}

void compaction_advance(struct store *store, size_t committed_bytes)
{
    struct compaction *compaction = &store->compaction;
    if (!compaction->sweeping) {
        if (!sweep_pays(store))
            return;
        if (writer_room(store->writer)->bytes >= AMPLE_ROOM_BYTES) {
            if (!task_is_pending(compaction->review))
                put_off(store);
            return;
        }
        begin_sweep(store);
    }
    int64_t earned = 1 + (int64_t)committed_bytes / (4 * SLICE_BYTES);
    compaction->slices_due = MIN(MAX(compaction->slices_due, 0) + earned, MOST_SLICES_DUE);
    task_run_after(compaction->task, 0);
}
