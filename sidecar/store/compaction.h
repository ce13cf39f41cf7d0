/* compaction: keeps the journal near the size of what is live. The owners append all that they
 * hold, a slice at a time, after which everything older can go. Loop thread only. */
#ifndef KNELL_STORE_COMPACTION_H
#define KNELL_STORE_COMPACTION_H
#include <stddef.h>

struct store;

void compaction_open(struct store *store);
void compaction_stop(struct store *store);
void compaction_close(struct store *store);
/* After each commit. It starts a sweep when one pays, and keeps it ahead of the writes. */
void compaction_advance(struct store *store, size_t committed_bytes);
#endif
