/* store: the data folder. Its journal holds records that it does not understand, for their owners.
 * Loop thread only; a thread of its own writes and syncs. An I/O error ends the process.
 *
 * All that one loop callback adds, to the journal, the history and the backlog, commits together
 * or not at all. */
#ifndef KNELL_STORE_STORE_H
#define KNELL_STORE_STORE_H
#include "base/histogram.h"
#include "base/pack.h"
#include "event/event_id.h"

struct error;
struct event_base;
struct store;

/* Stored: never renumber. */
enum store_owner { STORE_KEYSPACE, STORE_WATCH, STORE_OUTBOX, STORE_GROUP, STORE_OWNERS };

enum { STORE_FORESEEN_RECORDS = 32 };

/* Any of these may be NULL. */
struct store_owner_calls {
    /* Applies a record at start; false if it is malformed. Compaction removes the past, so a change
     * to something absent is ignored, and a whole copy of something present replaces it. */
    bool (*replay)(void *context, uint64_t sequence, struct bytes record);
    /* For compaction: appends whole copies of a slice (some 64 KiB) of what is live, starting over
     * if first is set. True while more is left. */
    bool (*sweep)(void *context, bool first);
    /* About how many bytes a whole sweep would append. */
    size_t (*live_bytes)(void *context);
    /* store_durable_sequence rose, or store_is_full changed. */
    void (*committed)(void *context);
    /* A hint that these are about to be replayed, so that their cache misses can overlap. */
    void (*foresee)(void *context, const struct bytes *records, size_t count);
};

struct store_stats {
    uint64_t commits;
    uint64_t compactions;
    int64_t journal_bytes;
    int64_t file_bytes;
    struct histogram sync_time;
};

/* Creates the folder if need be, and locks it. Then attach the owners, then start. */
struct store *store_open(struct event_base *loop, const char *data_dir, struct error *error);
void store_attach(struct store *store, enum store_owner owner,
                  const struct store_owner_calls *calls, void *context);
/* Verifies and replays the journal. On failure the files are as they were. */
bool store_start(struct store *store, struct error *error);
/* Commits what is left and ends the thread. Nothing calls back from here on, so the owners can be
 * destroyed before store_close. */
void store_stop(struct store *store);
void store_close(struct store *store); /* Accepts NULL. */

/* Append a record's fields to the buffer, then end it. Nothing else on the store in between. */
struct buffer *store_begin_record(struct store *store, enum store_owner owner);
uint64_t store_end_record(struct store *store); /* Returns its sequence number: 1, 2, 3, … */
/* Commits as soon as may be. The records of the keyspace and the outbox otherwise linger a few
 * milliseconds, so whoever waits for one calls this. */
void store_hurry(struct store *store);
uint64_t store_next_sequence(const struct store *store);
uint64_t store_durable_sequence(const struct store *store);
/* The id that belongs to a record of any run, or to the next one. */
struct event_id store_event_id(const struct store *store, uint64_t sequence);

/* Calls back once all that was added so far is durable; never inside this call, or after
 * store_stop. */
void store_when_durable(struct store *store, void (*durable)(void *context), void *context);

/* Ask before a change that adds about this many bytes, and refuse it if not. */
bool store_has_room(const struct store *store, size_t bytes);
/* Refuse what adds data. Cancels and outcomes may still be appended. */
bool store_is_full(const struct store *store);
/* The reserve is nearly used up. An event takes more room than its key, so hold back due keys until
 * deliveries have made room; otherwise no commit would fit, not even one that makes room. */
bool store_is_spent(const struct store *store);
/* The disk is behind, or short of room: take no more input until committed is called. */
bool store_is_congested(const struct store *store);
const struct store_stats *store_stats(const struct store *store);

/* Copies the store into a new or empty folder, in slices. report is called as it goes, and last
 * with finished set; failure is NULL unless it failed. */
typedef void store_backup_fn(void *context, int64_t copied_bytes, int64_t total_bytes,
                             bool finished, const char *failure);
void store_backup(struct store *store, const char *folder, store_backup_fn *report, void *context);
#endif
