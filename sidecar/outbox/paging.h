/* paging: moves a queue's deliveries between memory and its shelves, so that a backlog of any size
 * takes a fixed amount of memory. Loop thread only. */
#ifndef KNELL_OUTBOX_PAGING_H
#define KNELL_OUTBOX_PAGING_H
#include "outbox/queue.h"

/* Shelves a slice of the fresh deliveries if they are over budget. True while more must go. */
bool paging_spill(struct queue *queue);
bool paging_is_sated(const struct queue *queue); /* See outbox_is_sated. */
/* Starts the reads that will keep the destination busy. Returns when the next retry falls due, on
 * the outbox's clock, or INT64_MAX. */
int64_t paging_load(struct queue *queue, int64_t now_ms);
void paging_release_stalled(struct queue *queue, int64_t now_ms);
#endif
