#include "store/recovery.h"

#include <inttypes.h>

#include "base/error.h"
#include "store/backlog_table.h"
#include "store/folder.h"
#include "store/record.h"
#include "store/state.h"

struct replay {
    struct store *store;
    uint64_t first_sequence; /* 0 until the first row. */
    struct error *error;
};

static bool replay_own(struct store *store, struct bytes record)
{
    struct unpacker in = {.rest = record};
    uint64_t kind = unpack_number(&in);
    uint64_t sequence = unpack_number(&in);
    if (kind == RECORD_RUN)
        runs_add(&store->runs, (struct run){sequence, .nonce = unpack_number(&in)});
    else if (kind == RECORD_COMPACTED)
        store->obsolete_before = sequence;
    return !in.failed && kind >= RECORD_RUN && kind <= RECORD_NOTHING;
}

static bool replay_record(struct store *store, unsigned owner, struct bytes record)
{
    if (owner >= STORE_OWNERS)
        return owner == RECORD_OWNER_STORE && replay_own(store, record);
    const struct store_owner_calls *calls = &store->owners[owner].calls;
    return !calls->replay ||
           calls->replay(store->owners[owner].context, store->next_sequence, record);
}

/* Of the next few records, shows the first one's owner those that are its own. Returns how many
 * bytes lie behind the few. */
static size_t foresee(const struct store *store, struct unpacker records)
{
    struct bytes seen[STORE_FORESEEN_RECORDS];
    size_t count = 0;
    unsigned first = STORE_OWNERS;
    unsigned owner;
    for (size_t i = 0; i < STORE_FORESEEN_RECORDS && records.rest.size > 0 &&
                       record_next(&records, &owner, &seen[count]);
         i++) {
        first = i == 0 ? owner : first;
        count += owner == first;
    }
    if (first < STORE_OWNERS && store->owners[first].calls.foresee)
        store->owners[first].calls.foresee(store->owners[first].context, seen, count);
    return records.rest.size;
}

static bool replay_row(void *context, uint64_t sequence, struct bytes data)
{
    struct replay *replay = context;
    struct store *store = replay->store;
    if (replay->first_sequence == 0)
        replay->first_sequence = store->next_sequence = sequence;
    if (sequence != store->next_sequence)
        return error_set(replay->error, "the journal is damaged: it lacks record %" PRIu64,
                         store->next_sequence);

    size_t unseen_bytes = data.size;
    for (struct unpacker records = {.rest = data}; records.rest.size > 0;) {
        if (records.rest.size <= unseen_bytes)
            unseen_bytes = foresee(store, records);
        unsigned owner;
        struct bytes record;
        if (!record_next(&records, &owner, &record) || !replay_record(store, owner, record))
            return error_set(replay->error, "the journal is damaged at record %" PRIu64,
                             store->next_sequence);
        store->next_sequence += record_span(owner, record);
    }
    store->stats.journal_bytes += (int64_t)data.size;
    return true;
}

static bool replay_journal(struct store *store, uint64_t marked_sequence, struct error *error)
{
    struct replay replay = {.store = store, .error = error};
    if (!ledger_load(&store->tables.journal, store->tables.database, replay_row, &replay, error))
        return false;
    if (replay.first_sequence > 1 && replay.first_sequence > store->obsolete_before)
        return error_set(error, "the journal is damaged: it lacks the records before %" PRIu64,
                         replay.first_sequence);
    /* SQLite drops what follows a damaged frame of the WAL without a word. */
    if (store->next_sequence <= marked_sequence)
        return error_set(error,
                         "the journal ends at record %" PRIu64 " but reached %" PRIu64
                         ": " FOLDER_WAL " is damaged, cut short or missing",
                         store->next_sequence - 1, marked_sequence);
    return true;
}

/* The mark is durable before the database has a byte, so a crash in between leaves a new store. */
static bool read_or_create_mark(struct folder *folder, uint64_t *sequence, struct error *error)
{
    bool has_database = folder_file_bytes(folder, FOLDER_DATABASE) > 0;
    bool has_wal = folder_file_bytes(folder, FOLDER_WAL) > 0;
    if (!has_database && !has_wal && folder_file_bytes(folder, FOLDER_MARK) <= 0) {
        *sequence = 0;
        if (!folder_write_mark(folder, 0, true, error))
            return false;
    } else if (!folder_read_mark(folder, sequence, error)) {
        return false;
    }
    if (!has_database && (has_wal || *sequence > 0))
        return error_set(error, FOLDER_DATABASE " is missing or empty");
    return has_database || folder_create_file(folder, FOLDER_DATABASE, error);
}

static bool load(struct store *store, struct error *error)
{
    struct tables *tables = &store->tables;
    uint64_t marked_sequence;
    if (!read_or_create_mark(tables->folder, &marked_sequence, error) ||
        !(tables->database = database_open(tables->folder, error)))
        return false;
    if (marked_sequence == 0 && database_is_blank(tables->database) &&
        !database_create_schema(tables->database, error))
        return false;
    return database_verify(tables->database, error) &&
           replay_journal(store, marked_sequence, error) &&
           ledger_load(&tables->history, tables->database, NULL, NULL, error) &&
           backlog_table_load(tables->database, store->census, store->census_context, error);
}

bool recovery_run(struct store *store, struct error *error)
{
    struct tables *tables = &store->tables;
    bool had_wal = folder_file_bytes(tables->folder, FOLDER_WAL) >= 0;
    if (load(store, error))
        return true;

    database_close(tables->database);
    tables->database = NULL;
    if (!had_wal && folder_file_bytes(tables->folder, FOLDER_WAL) == 0)
        folder_remove_file(tables->folder, FOLDER_WAL); /* SQLite made it just to read. */
    return error_set(error,
                     "cannot start on %s: %s. Its files were left as they are; if they are "
                     "damaged, restore a backup or run `knell repair`",
                     tables->folder->path, error->message);
}
