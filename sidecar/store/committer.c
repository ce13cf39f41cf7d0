#include "store/committer.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/task.h"
#include "store/backlog_table.h"
#include "store/folder.h"
#include "store/space.h"

enum {
    CHECKPOINT_BYTES = 4 * 1024 * 1024,
    SPARE_PAGES_BYTES = 32 * 1024 * 1024,    /* Free pages that are kept for reuse. */
    UPKEEP_BYTES = 64 * DATABASE_PAGE_BYTES, /* What a slice of it writes at most. */
    UPKEEP_MS = 1000,
    FULL_RETRY_MS = 200,
};

struct committer {
    struct tables *tables;
    struct room *room;
    void (*fullness_changed)(void *context);
    void *context;
    atomic_bool impatient;
    struct space space;
    struct task *upkeep_task;
    uint64_t durable_sequence;
    uint64_t obsolete_before;
    int64_t live_bytes;
    int64_t history_limit_bytes;
    bool trimming_journal;
    bool trimming_history;
    bool shrinking;
};

static bool is_full(const struct committer *committer)
{
    return committer->room->bytes <= 0;
}

static void announce_room(struct committer *committer, int64_t room_bytes)
{
    bool was_full = is_full(committer);
    committer->room->bytes = room_bytes;
    if (was_full != is_full(committer))
        committer->fullness_changed(committer->context);
}

static int64_t free_pages_bytes(struct database *database)
{
    return database_integer(database, "PRAGMA freelist_count") * DATABASE_PAGE_BYTES;
}

/* New bytes land in the WAL and then in the database, where what is in the WAL has yet to go. */
static void make_room(struct committer *committer, int64_t new_bytes)
{
    struct database *database = committer->tables->database;
    space_balance(&committer->space, committer->tables->folder, committer->live_bytes,
                  2 * new_bytes + database->wal_bytes);
    int64_t reusable_bytes = committer->space.room_bytes > 0 ? 0 : free_pages_bytes(database);
    /* Deliveries go on during a sweep, and their records take up to a quarter as much again. */
    int64_t sweep_bytes = committer->live_bytes * 5 / 4;
    committer->room->last_bytes = committer->space.usable_bytes + reusable_bytes - sweep_bytes;
    announce_room(committer, committer->space.room_bytes);
}

static void checkpoint(struct committer *committer)
{
    struct database *database = committer->tables->database;
    struct error error;
    /* A WAL that is reused syncs faster, but the database may need the room that it holds. */
    int mode = committer->room->bytes < CHECKPOINT_BYTES ? SQLITE_CHECKPOINT_TRUNCATE
                                                         : SQLITE_CHECKPOINT_PASSIVE;
    if (sqlite3_wal_checkpoint_v2(database->connection, NULL, mode, NULL, NULL) == SQLITE_OK) {
        database->wal_bytes = 0;
    } else if (!database_is_full(database)) {
        database_describe(database, "checkpoint", &error);
        database_abandon(&error);
    }
}

/* The history gives way on a small disk, and does not grow on a full one. */
static bool trim_history(struct committer *committer, int64_t bytes_before)
{
    struct ledger *history = &committer->tables->history;
    int64_t limit_bytes = MIN(committer->history_limit_bytes, committer->space.disk_bytes / 8);
    if (is_full(committer))
        limit_bytes = MIN(limit_bytes, MAX(bytes_before, DATABASE_PAGE_BYTES * 16));
    if (history->bytes <= limit_bytes && !committer->trimming_history)
        return true;
    int64_t keep_bytes = limit_bytes - (is_full(committer) ? 0 : limit_bytes / 64);
    return ledger_trim(history, committer->tables->database, UINT64_MAX, keep_bytes,
                       &committer->trimming_history);
}

/* The backlog comes first: what moves from there to the journal then reuses its pages. */
static bool write_changes(struct tables *tables, const struct changes *changes)
{
    return changes->records.size == 0 ||
           (backlog_table_apply(tables->database, buffer_bytes(&changes->backlog)) &&
            ledger_append(&tables->journal, tables->database, changes->first_sequence,
                          buffer_bytes(&changes->records)) &&
            (changes->history.size == 0 ||
             ledger_append(&tables->history, tables->database, changes->first_sequence,
                           buffer_bytes(&changes->history))));
}

/* Writes the changes from first up to, but not including, end, and a slice of the trimming. */
static bool try_transaction(struct committer *committer, struct mail *first, const struct mail *end)
{
    struct tables *tables = committer->tables;
    int64_t history_bytes = tables->history.bytes;
    bool written = database_run(tables->database, "BEGIN");
    for (struct mail *mail = first; written && mail != end; mail = mail->next)
        written = write_changes(tables, CONTAINER_OF(mail, struct changes, mail));
    return written && trim_history(committer, history_bytes) &&
           (!committer->trimming_journal ||
            ledger_trim(&tables->journal, tables->database, committer->obsolete_before, 0,
                        &committer->trimming_journal)) &&
           (!committer->shrinking ||
            database_run(tables->database, "PRAGMA incremental_vacuum(64)")) &&
           database_run(tables->database, "COMMIT");
}

/* After a failed write: undoes it, or ends the process if the cause was any other. */
static void expect_full_disk(struct database *database)
{
    struct error error;
    database_describe(database, "write", &error);
    if (!database_is_full(database) ||
        (!sqlite3_get_autocommit(database->connection) && !database_run(database, "ROLLBACK")))
        database_abandon(&error);
}

/* The WAL cannot use the database's free pages. This gives a few of them back to the disk, which
 * takes little room itself, and leaves the others for the checkpoint. */
static bool give_back_pages(struct committer *committer)
{
    struct database *database = committer->tables->database;
    if (free_pages_bytes(database) <= 0)
        return false;
    bool given = database_run(database, "PRAGMA incremental_vacuum(16)");
    if (!given)
        expect_full_disk(database);
    checkpoint(committer);
    return given;
}

/* Memory is never rolled back, so a transaction that finds the disk full waits for room. */
static void run_transaction(struct committer *committer, struct mail *first, const struct mail *end,
                            int64_t new_bytes)
{
    struct tables *tables = committer->tables;
    const struct tables before = *tables;
    make_room(committer, new_bytes);
    for (bool retried = false; !try_transaction(committer, first, end); retried = true) {
        expect_full_disk(tables->database);
        tables->journal = before.journal;
        tables->history = before.history;
        committer->trimming_journal = true;
        committer->shrinking = false;
        make_room(committer, committer->space.disk_bytes / 4);
        announce_room(committer, 0);
        checkpoint(committer);
        if (!retried || give_back_pages(committer))
            continue;
        struct error error;
        error_set(&error, "the disk of %s is full and the reserve is spent", tables->folder->path);
        if (committer->impatient)
            database_abandon(&error);
        log_error("%s: replies wait for room", error.message);
        poll(NULL, 0, FULL_RETRY_MS);
    }
}

/* What is in the WAL takes its room twice, so short of room it is kept small. */
static int64_t wal_limit_bytes(const struct committer *committer)
{
    return MIN(CHECKPOINT_BYTES, MAX(committer->room->bytes / 4, CHECKPOINT_BYTES / 32));
}

static void checkpoint_if_due(struct committer *committer)
{
    if (committer->tables->database->wal_bytes >= wal_limit_bytes(committer))
        checkpoint(committer);
}

static void write_mark(struct committer *committer, bool sync)
{
    struct error error;
    if (!folder_write_mark(committer->tables->folder, committer->durable_sequence, sync, &error))
        database_abandon(&error);
}

struct mail *committer_commit(struct committer *committer, struct mail *first,
                              const struct mail *stop)
{
    struct mail *end = first;
    struct changes *last = NULL;
    size_t new_bytes = 0;
    do {
        last = CONTAINER_OF(end, struct changes, mail);
        new_bytes += changes_bytes(last);
        end = end->next;
    } while (end && end != stop && (int64_t)new_bytes < wal_limit_bytes(committer));

    committer->trimming_journal |= last->obsolete_before > committer->obsolete_before;
    committer->obsolete_before = last->obsolete_before;
    committer->live_bytes = last->live_bytes;
    committer->history_limit_bytes = last->history_limit_bytes;
    if (new_bytes > 0) {
        int64_t start_us = clock_monotonic_us();
        run_transaction(committer, first, end, (int64_t)new_bytes);
        last->sync_us = MAX(clock_monotonic_us() - start_us, 1);
        committer->durable_sequence = last->next_sequence - 1;
        write_mark(committer, false);
    }
    return end;
}

void committer_tidy(struct committer *committer)
{
    checkpoint_if_due(committer);
    if (committer->trimming_journal || committer->trimming_history)
        task_run_after(committer->upkeep_task, 1);
}

/* Finishes the trimming when no commit comes to carry it, and gives free pages back to the disk. */
static void keep_up(void *context)
{
    struct committer *committer = context;
    struct database *database = committer->tables->database;
    make_room(committer, 0);
    int64_t file_bytes = database_integer(database, "PRAGMA page_count") * DATABASE_PAGE_BYTES;
    int64_t free_bytes = free_pages_bytes(database);
    committer->room->file_bytes = file_bytes;

    /* Compaction frees up to two thirds of the file, which the journal soon fills again. */
    int64_t spare_bytes =
        MIN(SPARE_PAGES_BYTES + 2 * (file_bytes - free_bytes), committer->room->bytes);
    committer->shrinking = free_bytes > MAX(spare_bytes, 0) && !committer->trimming_journal;
    bool busy = committer->shrinking || committer->trimming_journal || committer->trimming_history;
    if (busy)
        run_transaction(committer, NULL, NULL, UPKEEP_BYTES);
    committer->shrinking = false;
    if (database->wal_bytes > 0 && is_full(committer))
        checkpoint(committer);
    checkpoint_if_due(committer);
    task_run_after(committer->upkeep_task, busy ? 1 : UPKEEP_MS);
}

/* After a failed sync, Linux may show pages of the WAL that it will never write. A checkpoint
 * writes them anew before anything is built on them. */
void committer_begin(struct committer *committer)
{
    committer->tables->database->wal_bytes =
        MAX(folder_file_bytes(committer->tables->folder, FOLDER_WAL), 0);
    make_room(committer, 0);
    checkpoint(committer);
}

void committer_end(struct committer *committer)
{
    if (committer->durable_sequence > 0)
        write_mark(committer, true);
}

void committer_lose_patience(struct committer *committer)
{
    committer->impatient = true;
}

struct committer *committer_create(struct event_base *base, struct tables *tables,
                                   struct room *room, void (*fullness_changed)(void *context),
                                   void *context)
{
    struct committer *committer = memory_zeroed(1, sizeof *committer);
    committer->tables = tables;
    committer->room = room;
    committer->fullness_changed = fullness_changed;
    committer->context = context;
    committer->history_limit_bytes = INT64_MAX;
    committer->upkeep_task = task_create(base, keep_up, committer);
    task_run_after(committer->upkeep_task, 1);
    space_open(&committer->space, tables->folder);
    make_room(committer, 0);
    return committer;
}

void committer_destroy(struct committer *committer)
{
    if (!committer)
        return;
    task_destroy(committer->upkeep_task);
    space_close(&committer->space);
    free(committer);
}
