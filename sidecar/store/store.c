#include "store/store.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/task.h"
#include "store/compaction.h"
#include "store/folder.h"
#include "store/record.h"
#include "store/recovery.h"
#include "store/state.h"

enum {
    CONGESTED_BYTES = 8 * 1024 * 1024,
    OUTCOMES_BYTES = 256 * 1024, /* Always left for cancels and outcomes. */
    /* Nothing waits for a firing or an outcome, and a sync for every few would cost a third of a
     * core. The price is that a crash may repeat what was delivered this long before. */
    UNHURRIED_GAP_MS = 2,
    BURST_GAP_MS = 8,
    BURST_RECORDS = 100,
    GATHERED_BYTES = 64 * 1024,
    PLENTY_BYTES = 128 * 1024, /* Of records: worth a commit without waiting for more. */
    SPARE_BUFFER_BYTES = 1024 * 1024,
    DISK_BYTES_PER_BYTE = 4, /* New data goes to the WAL and the database, and grows the reserve. */
};

static void free_changes(struct changes *changes)
{
    if (!changes)
        return;
    buffer_free(&changes->records);
    buffer_free(&changes->history);
    buffer_free(&changes->backlog);
    free(changes);
}

static void recycle(struct store *store, struct changes *changes)
{
    size_t capacity =
        changes->records.capacity + changes->history.capacity + changes->backlog.capacity;
    if (store->spare || capacity > SPARE_BUFFER_BYTES) {
        free_changes(changes);
        return;
    }
    *changes = (struct changes){
        .records = {changes->records.data, 0, changes->records.capacity},
        .history = {changes->history.data, 0, changes->history.capacity},
        .backlog = {changes->backlog.data, 0, changes->backlog.capacity},
    };
    store->spare = changes;
}

struct changes *store_changes(struct store *store)
{
    if (!store->open) {
        store->open = store->spare ? store->spare : memory_zeroed(1, sizeof *store->open);
        store->spare = NULL;
        store->open->first_sequence = store->next_sequence;
        int64_t linger_ms = store->next_unhurried_ms - clock_monotonic_ms();
        if (linger_ms > 0)
            task_run_after(store->seal_task, linger_ms);
        else
            task_run_soon(store->seal_task);
    }
    return store->open;
}

void store_hurry(struct store *store)
{
    if (store->open)
        task_run_soon(store->seal_task);
}

/* Runs between callbacks, which is what makes each callback's changes atomic. */
static void seal(struct store *store)
{
    struct changes *changes = store->open;
    if (!changes || !store->writer)
        return;
    /* The mark counts records, so every commit needs one. */
    if (changes->records.size == 0 && changes_bytes(changes) > 0) {
        record_add_nothing(&changes->records, 1);
        store->next_sequence++;
    }
    changes->next_sequence = store->next_sequence;
    changes->obsolete_before = store->obsolete_before;
    changes->live_bytes = store_live_bytes(store);
    changes->history_limit_bytes = store->history_limit_bytes;
    store->stats.journal_bytes += (int64_t)changes->records.size;
    store->sealed_bytes += changes_bytes(changes);
    store->open = NULL;
    store->gathering = false;
    bool in_burst = changes->next_sequence - changes->first_sequence >= BURST_RECORDS;
    store->next_unhurried_ms = clock_monotonic_ms() + (in_burst ? BURST_GAP_MS : UNHURRIED_GAP_MS);
    writer_submit(store->writer, changes);
}

/* What is written during a commit has to wait for it anyway. If it also waits until that commit's
 * replies have left, many clients settle into two groups, one served while the other is synced,
 * which takes a third fewer syncs. A few clients are better off when the disk never rests. */
static void seal_or_gather(void *context)
{
    struct store *store = context;
    const struct changes *open = store->open;
    store->gathering = open && store->sealed_bytes > 0 && changes_bytes(open) < GATHERED_BYTES &&
                       open->first_sequence - store->durable_sequence > CROWDED_RECORDS;
    if (!store->gathering)
        seal(store);
}

static void report_fullness(struct store *store)
{
    if (store->reported_full == store_is_full(store))
        return;
    store->reported_full = !store->reported_full;
    if (store->reported_full)
        log_error("the disk of %s is full: writes that add data are refused until there is room",
                  store->tables.folder->path);
    else
        log_info("the disk of %s has room again", store->tables.folder->path);
}

static void on_committed(void *context, struct mail *first)
{
    struct store *store = context;
    size_t committed_bytes = 0;
    for (struct mail *mail = first, *next; mail; mail = next) {
        next = mail->next;
        struct changes *changes = CONTAINER_OF(mail, struct changes, mail);
        store->durable_sequence = changes->next_sequence - 1;
        committed_bytes += changes_bytes(changes);
        if (changes->sync_us > 0) {
            store->stats.commits++;
            histogram_add(&store->stats.sync_time, changes->sync_us);
        }
        recycle(store, changes);
    }
    store->sealed_bytes -= committed_bytes;
    if (store->stopping)
        return;

    store->stats.file_bytes = writer_room(store->writer)->file_bytes;
    report_fullness(store);
    for (size_t i = 0; i < STORE_OWNERS; i++) {
        if (store->owners[i].calls.committed)
            store->owners[i].calls.committed(store->owners[i].context);
    }
    compaction_advance(store, committed_bytes);
    if (store->gathering)
        task_run_after(store->seal_task, 0);
}

struct store *store_open(struct event_base *loop, const char *data_dir, struct error *error)
{
    struct folder *folder = folder_open(data_dir, true, error);
    if (!folder)
        return NULL;
    struct store *store = memory_allocate(sizeof *store);
    *store = (struct store){
        .loop = loop,
        .tables = {.folder = folder, .journal = LEDGER("journal"), .history = LEDGER("history")},
        .seal_task = task_create(loop, seal_or_gather, store),
        .next_sequence = 1,
        .history_limit_bytes = INT64_MAX,
    };
    compaction_open(store);
    return store;
}

void store_attach(struct store *store, enum store_owner owner,
                  const struct store_owner_calls *calls, void *context)
{
    store->owners[owner].calls = *calls;
    store->owners[owner].context = context;
}

void store_add_run(struct store *store, struct run run)
{
    struct buffer *record = store_begin_record(store, (enum store_owner)RECORD_OWNER_STORE);
    pack_number(record, RECORD_RUN);
    pack_number(record, run.first_sequence);
    pack_number(record, run.nonce);
    store_end_record(store);
}

bool store_start(struct store *store, struct error *error)
{
    struct run run;
    if (getentropy(&run.nonce, sizeof run.nonce) != 0)
        return error_set(error, "the system gives no random bytes");
    if (!recovery_run(store, error))
        return false;
    assert(!store->open); /* Nobody appends during the replay. */

    database_keep(store->tables.database);
    folder_make_private(store->tables.folder);
    store->writer = writer_start(store->loop, &store->tables, on_committed, store, error);
    if (!store->writer)
        return false;

    /* What was replayed may never have been synced. The run's first commit covers it. */
    run.first_sequence = store->next_sequence;
    runs_add(&store->runs, run);
    store_add_run(store, run);
    return true;
}

void store_stop(struct store *store)
{
    if (!store->writer)
        return;
    store->stopping = true;
    compaction_stop(store);
    seal(store);
    writer_stop(store->writer);
    store->writer = NULL;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    store_stop(store);
    compaction_close(store);
    task_destroy(store->seal_task);
    free_changes(store->open);
    free_changes(store->spare);
    runs_free(&store->runs);
    database_close(store->tables.database);
    folder_close(store->tables.folder);
    free(store);
}

struct buffer *store_begin_record(struct store *store, enum store_owner owner)
{
    struct buffer *records = &store_changes(store)->records;
    store->record_start = record_begin(records);
    store->record_owner = owner;
    if ((owner != STORE_OUTBOX && owner != STORE_KEYSPACE) || records->size >= PLENTY_BYTES)
        store_hurry(store);
    return records;
}

uint64_t store_end_record(struct store *store)
{
    record_end(&store->open->records, store->record_start, store->record_owner);
    return store->next_sequence++;
}

void store_submit(struct store *store, struct job *job)
{
    if (!store->writer) {
        job->finish(job, false);
        return;
    }
    struct changes *changes = store_changes(store);
    job->mail.next = changes->jobs;
    changes->jobs = &job->mail;
    store_hurry(store);
}

struct waiter {
    struct job job;
    void (*durable)(void *context);
    void *context;
};

static bool wait_no_more(struct job *job, struct database *database)
{
    (void)job;
    (void)database;
    return false;
}

static void wake_waiter(struct job *job, bool report)
{
    struct waiter *waiter = CONTAINER_OF(job, struct waiter, job);
    if (report)
        waiter->durable(waiter->context);
    free(waiter);
}

void store_when_durable(struct store *store, void (*durable)(void *context), void *context)
{
    struct waiter *waiter = memory_allocate(sizeof *waiter);
    *waiter = (struct waiter){{.work = wait_no_more, .finish = wake_waiter}, durable, context};
    store_submit(store, &waiter->job);
}

uint64_t store_next_sequence(const struct store *store)
{
    return store->next_sequence;
}

uint64_t store_durable_sequence(const struct store *store)
{
    return store->durable_sequence;
}

struct event_id store_event_id(const struct store *store, uint64_t sequence)
{
    return (struct event_id){runs_nonce(&store->runs, sequence), sequence};
}

int64_t store_live_bytes(const struct store *store)
{
    size_t bytes = store->runs.count * sizeof(struct run);
    for (size_t i = 0; i < STORE_OWNERS; i++) {
        if (store->owners[i].calls.live_bytes)
            bytes += store->owners[i].calls.live_bytes(store->owners[i].context);
    }
    return (int64_t)bytes;
}

static size_t unsynced_bytes(const struct store *store)
{
    return store->sealed_bytes + (store->open ? changes_bytes(store->open) : 0);
}

bool store_has_room(const struct store *store, size_t bytes)
{
    return store->writer && (int64_t)(unsynced_bytes(store) + bytes) * DISK_BYTES_PER_BYTE <
                                writer_room(store->writer)->bytes;
}

bool store_is_full(const struct store *store)
{
    return store->writer && writer_room(store->writer)->bytes <= 0;
}

bool store_is_spent(const struct store *store)
{
    return store->writer && (int64_t)unsynced_bytes(store) * DISK_BYTES_PER_BYTE + OUTCOMES_BYTES >
                                writer_room(store->writer)->last_bytes;
}

bool store_is_congested(const struct store *store)
{
    int64_t room_bytes = store->writer ? writer_room(store->writer)->last_bytes : INT64_MAX;
    return (int64_t)unsynced_bytes(store) >
           MIN(CONGESTED_BYTES, MAX(room_bytes / 8, OUTCOMES_BYTES / 8));
}

const struct store_stats *store_stats(const struct store *store)
{
    return &store->stats;
}
