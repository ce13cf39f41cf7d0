/* writer: the store thread. It commits all the changes that wait, and runs jobs in between. The
 * calls here are for the loop. */
#ifndef KNELL_STORE_WRITER_H
#define KNELL_STORE_WRITER_H
#include "store/committer.h"

struct writer;

/* committed gets changes back in order, linked by their mail; with NULL, only the room changed. */
struct writer *writer_start(struct event_base *loop, struct tables *tables,
                            void (*committed)(void *context, struct mail *changes), void *context,
                            struct error *error);
void writer_submit(struct writer *writer, struct changes *changes);
/* Commits all that was submitted, hands it back, drops unfinished jobs, and frees the writer. */
void writer_stop(struct writer *writer);
const struct room *writer_room(const struct writer *writer);
#endif
