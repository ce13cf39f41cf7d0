#include "outbox/paging.h"

#include <assert.h>
#include <sys/param.h>

#include "base/clock.h"
#include "outbox/journal.h"
#include "outbox/walk.h"
#include "store/store.h"

enum {
    FLOWING_BUDGET_BYTES = 16 * 1024 * 1024,
    HALTED_BUDGET_BYTES = 256 * 1024,
    SATED_BYTES = FLOWING_BUDGET_BYTES / 4,
    BRISK_WAIT_MS = 500,
    ROW_BYTES = 64 * 1024, /* As they are in memory. */
    ROWS_PER_SLICE = 16,
    PAGE_BYTES = 128 * 1024,
    SPENT_PAGE_BYTES = 16 * 1024,
    PAGE_ROWS = 512,
    LOW_WATER_BYTES = 1024 * 1024,
};

static bool is_over_budget(const struct queue *queue)
{
    bool halted = queue->health.down || queue->status.paused;
    return queue->fresh.bytes > (halted ? HALTED_BUDGET_BYTES : FLOWING_BUDGET_BYTES);
}

bool paging_spill(struct queue *queue)
{
    for (int rows = 0; rows < ROWS_PER_SLICE && is_over_budget(queue) &&
                       !store_is_congested(queue->outbox->store);
         rows++) {
        struct line row = {0};
        for (size_t bytes = 0; queue->fresh.first && bytes < ROW_BYTES;) {
            struct delivery *delivery = line_pop(&queue->fresh);
            bytes += delivery_bytes(delivery);
            if (delivery->withdrawn) {
                lanes_leave(&queue->lanes, delivery, &queue->again);
                delivery_free(delivery);
            } else {
                resident_remove(queue->outbox, delivery);
                line_push(&row, delivery);
            }
        }
        if (row.first)
            shelf_put(&queue->waiting, &row, (int64_t)++queue->outbox->last_number);
    }
    return is_over_budget(queue);
}

bool paging_is_sated(const struct queue *queue)
{
    return queue->fresh.bytes >= SATED_BYTES && queue->waiting.count == 0 &&
           queue->status.settings->order != ORDER_STRICT &&
           clock_wall_ms() - queue->fresh.first->fired_ms < BRISK_WAIT_MS;
}

/* Brings a row into memory, unless its delivery failed after failed_by_ms. */
static void admit(struct queue *queue, struct shelf *shelf, const struct backlog_row *row,
                  int64_t failed_by_ms)
{
    struct line line = {0};
    bool sound = queue_unpack_row(queue->outbox, row->data, &line);
    assert(sound); /* It was read at the start, or written since. */
    if (line.first->failed_ms > failed_by_ms) {
        line_free(&line);
        return;
    }
    shelf_remove(shelf, row, line.count);
    for (struct delivery *delivery; (delivery = line_pop(&line));) {
        journal_held(queue->outbox, delivery);
        resident_add(queue->outbox, delivery);
        line_push(shelf == &queue->waiting ? &queue->ready : &queue->again, delivery);
        walks_show(queue->outbox, delivery);
    }
}

static void on_waiting_page(void *context, const struct backlog_page *page)
{
    struct queue *queue = context;
    for (size_t i = 0; i < page->count; i++)
        admit(queue, &queue->waiting, &page->rows[i], INT64_MAX);
    queue->loading_waiting = false;
    queue_wake(queue);
}

static void on_due_page(void *context, const struct backlog_page *page)
{
    struct queue *queue = context;
    struct shelf *shelf = queue->loading_failed;
    for (size_t i = 0; i < page->count; i++)
        admit(queue, shelf, &page->rows[i], INT64_MAX);
    shelf->next_rank = MIN(shelf->next_rank, page->next_rank);
    queue->loading_failed = NULL;
    queue_wake(queue);
}

/* A newer outage may have ended meanwhile and begun another release, which this page is not of. */
static void on_released_page(void *context, const struct backlog_page *page)
{
    struct queue *queue = context;
    if (queue->release.state == RELEASE_READING) {
        for (size_t i = 0; i < page->count; i++) {
            admit(queue, &queue->stalled, &page->rows[i], queue->release.failed_by_ms);
            queue->release.after_rank = page->rows[i].rank;
            queue->release.after_number = page->rows[i].number;
        }
        queue->release.state = page->next_rank == INT64_MAX ? RELEASE_NONE : RELEASE_DUE;
    }
    queue->loading_failed = NULL;
    queue_wake(queue);
}

static struct backlog_query page_query(const struct queue *queue, size_t max_rows, int64_t max_rank)
{
    size_t max_bytes = store_is_spent(queue->outbox->store) ? SPENT_PAGE_BYTES : PAGE_BYTES;
    return (struct backlog_query){
        .max_rank = max_rank, .max_rows = max_rows, .max_bytes = max_bytes};
}

static void load_waiting(struct queue *queue, size_t max_rows)
{
    struct backlog_query query = page_query(queue, max_rows, INT64_MAX);
    queue->loading_waiting = true;
    shelf_read(&queue->waiting, &query, on_waiting_page, queue);
}

static void load_failed(struct queue *queue, struct shelf *shelf, size_t max_rows,
                        int64_t due_by_ms)
{
    struct backlog_query query = page_query(queue, max_rows, due_by_ms);
    queue->loading_failed = shelf;
    shelf->next_rank = INT64_MAX; /* The page brings it, and what is put meanwhile lowers it. */
    shelf_read(shelf, &query, on_due_page, queue);
}

static void load_released(struct queue *queue)
{
    struct backlog_query query = page_query(queue, PAGE_ROWS, INT64_MAX);
    query.after_rank = queue->release.after_rank;
    query.after_number = queue->release.after_number;
    queue->release.state = RELEASE_READING;
    queue->loading_failed = &queue->stalled;
    shelf_read(&queue->stalled, &query, on_released_page, queue);
}

static int64_t next_due_ms(const struct shelf *shelf)
{
    return shelf->count > 0 ? shelf->next_rank : INT64_MAX;
}

/* While the destination is down, only what the next probe needs. */
static int64_t load_probe(struct queue *queue, int64_t now_ms)
{
    if (!queue->loading_waiting && queue->waiting.count > 0 && !queue->ready.first)
        load_waiting(queue, 1);
    if (queue->loading_failed || queue->again.first || now_ms < queue->health.next_probe_ms)
        return INT64_MAX;
    if (next_due_ms(&queue->refused) <= now_ms)
        load_failed(queue, &queue->refused, 1, now_ms);
    else if (queue->stalled.count > 0)
        load_failed(queue, &queue->stalled, 1, INT64_MAX);
    else
        return next_due_ms(&queue->refused);
    return INT64_MAX;
}

int64_t paging_load(struct queue *queue, int64_t now_ms)
{
    if (queue->health.down)
        return load_probe(queue, now_ms);
    /* What is in memory needs room in the journal twice over, for a sweep. With none to spare, a
     * page has to leave before the next one comes. */
    bool spent = store_is_spent(queue->outbox->store);
    if (spent && queue->status.in_flight > 0)
        return INT64_MAX;
    size_t low_water_bytes = spent ? 1 : LOW_WATER_BYTES;
    bool holds_enough = spent && queue->lanes.bytes + queue->parked.bytes > HALTED_BUDGET_BYTES;
    if (!queue->loading_waiting && queue->waiting.count > 0 && !holds_enough &&
        queue->ready.bytes < low_water_bytes)
        load_waiting(queue, PAGE_ROWS);
    if (queue->loading_failed || queue->again.bytes >= low_water_bytes)
        return INT64_MAX;

    struct shelf *sooner = next_due_ms(&queue->refused) < next_due_ms(&queue->stalled)
                               ? &queue->refused
                               : &queue->stalled;
    if (queue->release.state == RELEASE_DUE)
        load_released(queue);
    else if (next_due_ms(sooner) <= now_ms)
        load_failed(queue, sooner, PAGE_ROWS, now_ms);
    else
        return next_due_ms(sooner);
    return INT64_MAX;
}

void paging_release_stalled(struct queue *queue, int64_t now_ms)
{
    queue->release = (struct release){
        .state = queue->stalled.count > 0 ? RELEASE_DUE : RELEASE_NONE,
        .failed_by_ms = now_ms,
    };
}
