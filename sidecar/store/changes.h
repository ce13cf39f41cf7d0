/* changes: what the loop hands to the store thread in one go, and gets back once it is durable. */
#ifndef KNELL_STORE_CHANGES_H
#define KNELL_STORE_CHANGES_H
#include "base/buffer.h"
#include "base/mailbox.h"

struct database;

/* With this many records to a commit, the cores set the pace rather than the disk. */
enum { CROWDED_RECORDS = 16 };

/* A read. It sees every change that came before it. */
struct job {
    struct mail mail;
    /* On the store thread, between commits: a slice of a millisecond or so. True while more is
     * left. */
    bool (*work)(struct job *job, struct database *database);
    /* On the loop: reports, unless the store is stopping, and frees the job or submits it again. */
    void (*finish)(struct job *job, bool report);
};

struct changes {
    struct mail mail;
    uint64_t first_sequence;
    uint64_t next_sequence;
    struct buffer records; /* Empty only if history and backlog are. */
    struct buffer history;
    struct buffer backlog;
    struct mail *jobs; /* Newest first. */

    /* For the store thread's housekeeping. */
    uint64_t obsolete_before; /* The journal's older rows are no longer needed. */
    int64_t live_bytes;
    int64_t history_limit_bytes;

    int64_t sync_us; /* Set on the last changes of a commit. */
};

static inline size_t changes_bytes(const struct changes *changes)
{
    return changes->records.size + changes->history.size + changes->backlog.size;
}
#endif
