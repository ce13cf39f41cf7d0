/* committer: writes changes to the tables within the room that the disk has. Its transactions also
 * trim the tables, and run for that alone when no changes come. Store thread only, unless noted. */
#ifndef KNELL_STORE_COMMITTER_H
#define KNELL_STORE_COMMITTER_H
#include <stdatomic.h>

#include "store/changes.h"
#include "store/tables.h"

struct committer;
struct event_base;

/* Any thread may read it. */
struct room {
    atomic_int_least64_t bytes;      /* For new data: the reserve is left out. 0 or less is full. */
    atomic_int_least64_t last_bytes; /* All but what one sweep takes. */
    atomic_int_least64_t file_bytes;
};

/* Before base's thread starts. It keeps room up to date, and calls back when that becomes or stops
 * being full. */
struct committer *committer_create(struct event_base *base, struct tables *tables,
                                   struct room *room, void (*fullness_changed)(void *context),
                                   void *context);
void committer_destroy(struct committer *committer); /* Accepts NULL. After the thread has ended. */

void committer_begin(struct committer *committer); /* Before the first commit. */
/* Commits some of the changes from first up to stop, and returns the mail that follows them. */
struct mail *committer_commit(struct committer *committer, struct mail *first,
                              const struct mail *stop);
void committer_tidy(struct committer *committer); /* After a commit has been reported. */
void committer_end(struct committer *committer);  /* After the last commit. */
/* From any thread: from now on a full disk ends the process, instead of being waited out. */
void committer_lose_patience(struct committer *committer);
#endif
