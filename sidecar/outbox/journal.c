#include "outbox/journal.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"
#include "store/store.h"

/* Stored: never renumber. */
enum record_kind {
    RECORD_FIRED = 1, /* event, when, first number, then a name for each delivery */
    RECORD_HELD,      /* a delivery, as in a row */
    RECORD_GONE,      /* number: it ended, or moved to a shelf */
    RECORD_QUEUE,     /* name, paused, clock */
};

enum { SWEEP_SLICE_BYTES = 64 * 1024, UNSTORED_BYTES_EACH = 128, QUEUE_RECORD_BYTES = 32 };

static struct buffer *begin(struct outbox *outbox, enum record_kind kind)
{
    struct buffer *record = store_begin_record(outbox->store, STORE_OUTBOX);
    pack_number(record, kind);
    return record;
}

void journal_fired(struct outbox *outbox, const struct key_event *event, int64_t fired_ms,
                   uint64_t first_number, const struct text_list *to)
{
    struct buffer *record = begin(outbox, RECORD_FIRED);
    pack_string(record, to->count > 0 ? key_event_packed(event) : BYTES(""));
    pack_number(record, (uint64_t)fired_ms);
    pack_number(record, first_number);
    for (size_t i = 0; i < to->count; i++)
        pack_string(record, bytes_of(to->items[i]));
    store_end_record(outbox->store);
}

void journal_held(struct outbox *outbox, const struct delivery *delivery)
{
    delivery_pack(begin(outbox, RECORD_HELD), delivery, queue_name(delivery->queue));
    store_end_record(outbox->store);
}

void journal_queue(struct queue *queue)
{
    queue->clock_saved_ms = queue_clock_ms(queue);
    struct buffer *record = begin(queue->outbox, RECORD_QUEUE);
    pack_string(record, queue_name(queue));
    pack_number(record, queue->status.paused);
    pack_number(record, (uint64_t)queue->clock_saved_ms);
    store_end_record(queue->outbox->store);
}

void resident_add(struct outbox *outbox, struct delivery *delivery)
{
    LIST_INSERT_HEAD(&outbox->residents, delivery, resident);
    outbox->resident_count++;
    outbox->resident_bytes += delivery_bytes(delivery);
}

void resident_remove(struct outbox *outbox, struct delivery *delivery)
{
    struct resident_cursor *cursor;
    LIST_FOREACH (cursor, &outbox->cursors, link) {
        if (cursor->next == delivery)
            cursor->next = LIST_NEXT(delivery, resident);
    }
    LIST_REMOVE(delivery, resident);
    outbox->resident_count--;
    outbox->resident_bytes -= delivery_bytes(delivery);
    pack_number(begin(outbox, RECORD_GONE), delivery->number);
    store_end_record(outbox->store);
}

static bool sweep(void *context, bool first)
{
    struct outbox *outbox = context;
    struct resident_cursor *cursor = &outbox->sweep_cursor;
    if (first) {
        cursor->next = LIST_FIRST(&outbox->residents);
        for (size_t i = 0; i < outbox->configured_count; i++)
            journal_queue(outbox->configured[i]);
    }
    for (size_t bytes = 0; cursor->next && bytes < SWEEP_SLICE_BYTES;) {
        journal_held(outbox, cursor->next);
        bytes += delivery_bytes(cursor->next) - UNSTORED_BYTES_EACH;
        cursor->next = LIST_NEXT(cursor->next, resident);
    }
    return cursor->next != NULL;
}

static size_t live_bytes(void *context)
{
    const struct outbox *outbox = context;
    return outbox->resident_bytes - outbox->resident_count * UNSTORED_BYTES_EACH +
           outbox->configured_count * QUEUE_RECORD_BYTES;
}

static void committed(void *context)
{
    const struct outbox *outbox = context;
    for (size_t i = 0; i < outbox->configured_count; i++) {
        if (outbox->configured[i]->awaits_sync)
            queue_wake(outbox->configured[i]);
    }
}

/* Neither clock may start behind a time that is stored. */
static void note_stored(struct outbox *outbox, const struct delivery *delivery)
{
    outbox->last_number = MAX(outbox->last_number, delivery->number);
    if (delivery->reason)
        return;
    delivery->queue->clock_ms = MAX(delivery->queue->clock_ms, delivery->since_ms);
    if (delivery->failed_ms > 0)
        outbox->clock_offset_ms += MAX(delivery->failed_ms - outbox_now_ms(outbox), 0);
}

static void forget_replayed(struct outbox *outbox, uint64_t number)
{
    struct delivery *delivery = map_remove(&outbox->replayed, BYTES_OF_OBJECT(number));
    if (delivery)
        delivery_free(delivery);
}

static void keep_replayed(struct outbox *outbox, struct delivery *delivery)
{
    note_stored(outbox, delivery);
    forget_replayed(outbox, delivery->number);
    map_put(&outbox->replayed, BYTES_OF_OBJECT(delivery->number), delivery);
}

static bool replay_fired(struct outbox *outbox, struct unpacker *in)
{
    struct key_event *event = key_event_unpack(unpack_string(in));
    int64_t fired_ms = unpack_time(in);
    for (uint64_t number = unpack_number(in); event && !in->failed && in->rest.size > 0; number++) {
        struct queue *queue = queue_named(outbox, unpack_string(in));
        struct delivery *delivery = delivery_create(queue, event, number);
        delivery->fired_ms = fired_ms;
        delivery->since_ms = queue->clock_ms;
        keep_replayed(outbox, delivery);
    }
    key_event_release(event);
    return in->rest.size == 0;
}

static bool replay_held(struct outbox *outbox, struct bytes row)
{
    struct line line = {0};
    bool sound = queue_unpack_row(outbox, row, &line) && line.count == 1 && !line.first->reason;
    if (sound)
        keep_replayed(outbox, line_pop(&line));
    line_free(&line);
    return sound;
}

static void replay_queue(struct outbox *outbox, struct unpacker *in)
{
    struct queue *queue = queue_named(outbox, unpack_string(in));
    queue->status.paused = unpack_number(in) != 0;
    int64_t clock_ms = unpack_time(in);
    queue->clock_ms = MAX(queue->clock_ms, clock_ms);
}

static bool replay(void *context, uint64_t sequence, struct bytes record)
{
    (void)sequence;
    struct outbox *outbox = context;
    struct unpacker in = {.rest = record};
    switch (unpack_number(&in)) {
    case RECORD_FIRED:
        return replay_fired(outbox, &in) && !in.failed;
    case RECORD_HELD:
        return replay_held(outbox, in.rest);
    case RECORD_GONE:
        forget_replayed(outbox, unpack_number(&in));
        return !in.failed;
    case RECORD_QUEUE:
        replay_queue(outbox, &in);
        return !in.failed;
    default:
        return false;
    }
}

static struct shelf *shelf_for(struct outbox *outbox, struct bytes name, struct queue *queue)
{
    if (bytes_equal(name, buffer_bytes(&outbox->dead.name)))
        return &outbox->dead;
    if (!queue)
        return NULL;
    struct shelf *shelves[] = {&queue->waiting, &queue->refused, &queue->stalled};
    for (size_t i = 0; i < ARRAY_COUNT(shelves); i++) {
        if (bytes_equal(name, buffer_bytes(&shelves[i]->name)))
            return shelves[i];
    }
    return NULL;
}

/* What has failed held its key's lane, and later events of that key must not get there first. */
static void reclaim_lane(const struct delivery *delivery)
{
    struct queue *queue = delivery->queue;
    if (queue->port && queue->status.settings->order == ORDER_KEY)
        lanes_claim(&queue->lanes, delivery);
}

static void count_shelved(struct outbox *outbox, const struct shelf *shelf,
                          const struct delivery *delivery)
{
    struct queue *queue = delivery->queue;
    note_stored(outbox, delivery);
    /* Only after a repair can the journal still hold what a row does. The row is the later one. */
    forget_replayed(outbox, delivery->number);
    if (shelf == &outbox->dead) {
        ++*(queue ? &queue->status.dead : &outbox->unrouted_count);
        return;
    }
    queue_count_in(queue, delivery);
    if (shelf == &queue->waiting)
        queue->newest_waiting = MAX(queue->newest_waiting, delivery->number);
    else
        reclaim_lane(delivery);
}

static bool count_row(void *context, const struct backlog_row *row)
{
    struct outbox *outbox = context;
    struct line line = {0};
    struct shelf *shelf = queue_unpack_row(outbox, row->data, &line)
                              ? shelf_for(outbox, row->shelf, line.first->queue)
                              : NULL;
    if (shelf) {
        shelf_count_row(shelf, line.count, row->rank);
        if (row->shelf.data[0] == SHELF_WAITING) /* Their ranks are drawn from the numbers. */
            outbox->last_number = MAX(outbox->last_number, (uint64_t)row->rank);
        for (const struct delivery *each = line.first; each; each = each->next)
            count_shelved(outbox, shelf, each);
    }
    line_free(&line);
    return shelf != NULL;
}

void journal_attach(struct outbox *outbox)
{
    static const struct store_owner_calls calls = {
        .replay = replay, .sweep = sweep, .live_bytes = live_bytes, .committed = committed};
    store_attach(outbox->store, STORE_OUTBOX, &calls, outbox);
    backlog_set_census(outbox->store, count_row, outbox);
    LIST_INSERT_HEAD(&outbox->cursors, &outbox->sweep_cursor, link);
}

static void collect(void *context, struct bytes key, void *value)
{
    (void)key;
    struct delivery ***next = context;
    *(*next)++ = value;
}

static int by_number(const void *a, const void *b)
{
    uint64_t first = (*(struct delivery *const *)a)->number;
    uint64_t second = (*(struct delivery *const *)b)->number;
    return (first > second) - (first < second);
}

void journal_finish_replay(struct outbox *outbox)
{
    size_t count = outbox->replayed.count;
    struct delivery **deliveries = memory_allocate(count * sizeof *deliveries);
    struct delivery **end = deliveries;
    map_each(&outbox->replayed, collect, &end);
    map_free(&outbox->replayed, NULL);
    qsort(deliveries, count, sizeof *deliveries, by_number);

    for (size_t i = 0; i < count; i++) {
        struct delivery *delivery = deliveries[i];
        struct queue *queue = delivery->queue;
        delivery->reveals = 1; /* The run's first commit makes sure of all that was replayed. */
        resident_add(outbox, delivery);
        queue_count_in(queue, delivery);
        if (delivery->attempts > 0) {
            reclaim_lane(delivery);
            line_push(&queue->again, delivery);
        } else {
            line_push(delivery->number < queue->newest_waiting ? &queue->ready : &queue->fresh,
                      delivery);
        }
    }
    free(deliveries);
    for (size_t i = 0; i < outbox->queue_count; i++)
        outbox->queues[i]->clock_read_ms = outbox_now_ms(outbox);
}
