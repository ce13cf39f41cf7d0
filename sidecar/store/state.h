/* state: the loop's side of the store, shared by the files of this folder alone. */
#ifndef KNELL_STORE_STATE_H
#define KNELL_STORE_STATE_H
#include "store/backlog.h"
#include "store/history.h"
#include "store/runs.h"
#include "store/store.h"
#include "store/writer.h"

struct compaction {
    struct task *task;
    bool sweeping;
    bool owner_started;
    enum store_owner owner;
    int64_t slices_due;
    uint64_t start_sequence;
    int64_t obsolete_bytes;
    int64_t last_journal_bytes; /* As the last one ended. */
    int64_t last_live_bytes;
    struct task *review; /* Pending while a sweep that pays is put off. */
    int64_t reviewed_live_bytes;
};

struct store {
    struct event_base *loop;
    struct tables tables;
    struct writer *writer;
    bool stopping;

    struct {
        struct store_owner_calls calls;
        void *context;
    } owners[STORE_OWNERS];
    bool (*census)(void *context, const struct backlog_row *row);
    void *census_context;
    history_entry_fn *observe_history;
    void *observer_context;

    struct changes *open;  /* Being filled. */
    struct changes *spare; /* With its buffers, for the next. */
    struct task *seal_task;
    bool gathering;            /* open is due to be sealed, once the store thread is through. */
    int64_t next_unhurried_ms; /* Monotonic. */
    size_t record_start;
    unsigned record_owner;
    uint64_t next_sequence;
    uint64_t durable_sequence;
    size_t sealed_bytes; /* With the store thread. */
    bool reported_full;

    struct runs runs;
    struct compaction compaction;
    uint64_t obsolete_before;
    int64_t history_limit_bytes;
    struct store_stats stats;
};

struct changes *store_changes(struct store *store); /* The open ones. */
void store_submit(struct store *store, struct job *job);
void store_add_run(struct store *store, struct run run);
int64_t store_live_bytes(const struct store *store);
#endif
