#include "outbox/outbox.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/task.h"
#include "outbox/fate.h"
#include "outbox/journal.h"
#include "outbox/paging.h"
#include "outbox/port.h"
#include "outbox/walk.h"

int64_t outbox_now_ms(const struct outbox *outbox)
{
    return clock_monotonic_ms() + outbox->clock_offset_ms;
}

static void close_retired_ports(struct outbox *outbox, bool all)
{
    for (struct port *port = LIST_FIRST(&outbox->retired_ports), *next; port; port = next) {
        next = LIST_NEXT(port, link);
        if (all || LIST_EMPTY(&port->flights)) {
            LIST_REMOVE(port, link);
            port_close(port);
        }
    }
}

static void reap_ports(void *context)
{
    close_retired_ports(context, false);
}

struct outbox *outbox_create(struct event_base *loop, struct store *store,
                             struct settings *settings, struct error *error)
{
    struct outbox *outbox = memory_allocate(sizeof *outbox);
    *outbox = (struct outbox){
        .loop = loop,
        .store = store,
        .clock_offset_ms = clock_wall_ms() - clock_monotonic_ms(),
        .reap_task = task_create(loop, reap_ports, outbox),
    };
    shelf_open(&outbox->dead, store, SHELF_DEAD, BYTES(""));
    if (!outbox_configure(outbox, settings, error)) {
        outbox_destroy(outbox);
        return NULL;
    }
    journal_attach(outbox);
    return outbox;
}

void outbox_start(struct outbox *outbox)
{
    journal_finish_replay(outbox);
    outbox->started = true;
    for (size_t i = 0; i < outbox->queue_count; i++) {
        /* The outage that stalled them may be long over. */
        paging_release_stalled(outbox->queues[i], outbox_now_ms(outbox));
        queue_wake(outbox->queues[i]);
    }
    fate_trim_unrouted(outbox);
}

static void retire_port(struct outbox *outbox, struct queue *queue)
{
    queue->port->drained = outbox->reap_task;
    LIST_INSERT_HEAD(&outbox->retired_ports, queue->port, link);
    task_run_soon(outbox->reap_task);
    queue->port = NULL;
    queue->status.settings = NULL;
    queue_wake(queue);
}

static struct queue *install_port(struct outbox *outbox, struct port *port)
{
    struct queue *queue = queue_named(outbox, bytes_of(port->settings->name));
    queue->port = port;
    queue->status.settings = port->settings;
    /* The new settings may be the cure, or a faster rate: do not sit out the old waits. */
    queue->health.next_probe_ms = 0;
    double gap_ms = port->settings->rate_per_s > 0 ? 1000 / port->settings->rate_per_s : 0;
    queue->next_send_ms = MIN(queue->next_send_ms, (double)outbox_now_ms(outbox) + gap_ms);
    if (port->settings->order != ORDER_STRICT)
        queue->resume_ms = 0;
    queue_wake(queue);
    return queue;
}

bool outbox_configure(struct outbox *outbox, struct settings *settings, struct error *error)
{
    size_t count = settings->destination_count;
    struct port **ports = memory_zeroed(count, sizeof *ports);
    bool opened = true;
    for (size_t i = 0; opened && i < count; i++)
        opened = (ports[i] = port_open(outbox->loop, settings, &settings->destinations[i], error));
    if (!opened) {
        for (size_t i = 0; i < count; i++)
            port_close(ports[i]);
        goto out;
    }

    for (size_t i = 0; i < outbox->configured_count; i++)
        retire_port(outbox, outbox->configured[i]);
    outbox->configured = memory_resize(outbox->configured, count * sizeof *outbox->configured);
    outbox->configured_count = count;
    for (size_t i = 0; i < count; i++)
        outbox->configured[i] = install_port(outbox, ports[i]);
    for (size_t i = 0; i < outbox->queue_count; i++) {
        struct queue *queue = outbox->queues[i];
        if (!queue->port || queue->status.settings->order != ORDER_KEY)
            lanes_dissolve(&queue->lanes, &queue->again);
    }
out:
    free(ports);
    return opened;
}

void outbox_stop(struct outbox *outbox)
{
    outbox->stopped = true;
    for (size_t i = 0; i < outbox->configured_count; i++)
        journal_queue(outbox->configured[i]);
}

static void free_delivery(void *delivery)
{
    delivery_free(delivery);
}

void outbox_destroy(struct outbox *outbox)
{
    if (!outbox)
        return;
    walks_abandon(outbox);
    close_retired_ports(outbox, true);
    for (size_t i = 0; i < outbox->queue_count; i++)
        queue_destroy(outbox->queues[i]);
    map_free(&outbox->replayed, free_delivery);
    map_free(&outbox->queues_by_name, NULL);
    shelf_close(&outbox->dead);
    task_destroy(outbox->reap_task);
    free(outbox->queues);
    free(outbox->configured);
    free(outbox);
}

void outbox_add(struct outbox *outbox, struct key_event *event, const struct text_list *to,
                uint64_t reveals)
{
    int64_t now_ms = clock_wall_ms();
    uint64_t first_number = outbox->last_number + 1;
    outbox->last_number += to->count;
    journal_fired(outbox, event, now_ms, first_number, to);
    if (history_is_observed(outbox->store)) {
        struct event_fields fields;
        key_event_read(event, &fields);
        fate_remember(outbox, HISTORY_FIRED, &(struct delivery){.event = event}, fields.type);
    }
    for (size_t i = 0; i < to->count; i++) {
        struct queue *queue = queue_named(outbox, bytes_of(to->items[i]));
        struct delivery *delivery = delivery_create(queue, event, first_number + i);
        delivery->reveals = reveals;
        fate_enqueue(delivery, now_ms);
        fate_report(outbox, LETTER_ADDED, delivery);
    }
}

void outbox_add_dead(struct outbox *outbox, struct key_event *event, const struct text_list *to,
                     const char *reason, const char *detail)
{
    /* A record of no deliveries: the event's id may be this record's. */
    journal_fired(outbox, event, 0, 0, &(struct text_list){0});
    size_t count = to ? to->count : 0;
    for (size_t i = 0; i == 0 || i < count; i++) {
        struct queue *queue = count > 0 ? queue_named(outbox, bytes_of(to->items[i])) : NULL;
        struct delivery *delivery = delivery_create(queue, event, ++outbox->last_number);
        delivery_set_error(delivery, bytes_of(detail));
        fate_die(outbox, delivery, reason);
    }
}

struct trial {
    struct flight flight;
    struct key_event *event;
    void (*answered)(void *context, const struct outcome *outcome);
    void *context;
};

static void on_trial_landed(struct flight *flight, bool answered)
{
    struct trial *trial = CONTAINER_OF(flight, struct trial, flight);
    if (answered)
        trial->answered(trial->context, flight_outcome(flight, 0));
    flight_free_outcomes(flight);
    key_event_release(trial->event);
    free(trial);
}

static struct queue *find_configured(const struct outbox *outbox, const char *destination)
{
    struct queue *queue = queue_find(outbox, bytes_of(destination));
    return queue && queue->port ? queue : NULL;
}

bool outbox_try(struct outbox *outbox, const char *destination, struct key_event *event,
                void (*answered)(void *context, const struct outcome *outcome), void *context)
{
    struct queue *queue = find_configured(outbox, destination);
    if (!queue)
        return false;
    struct trial *trial = memory_allocate(sizeof *trial);
    *trial = (struct trial){
        .flight = {.batch = {.events = &trial->event, .count = 1}, .landed = on_trial_landed},
        .event = key_event_retain(event),
        .answered = answered,
        .context = context,
    };
    port_submit(queue->port, &trial->flight);
    return true;
}

bool outbox_pause(struct outbox *outbox, const char *destination, bool paused)
{
    struct queue *queue = find_configured(outbox, destination);
    if (!queue)
        return false;
    queue_clock_ms(queue); /* Counts the time up to here under the old state. */
    queue->status.paused = paused;
    journal_queue(queue);
    queue_wake(queue);
    if (outbox->sharing.paused)
        outbox->sharing.paused(outbox->sharing_context, destination, paused);
    return true;
}

size_t outbox_destination_count(const struct outbox *outbox)
{
    return outbox->configured_count;
}

const struct destination_status *outbox_status(struct outbox *outbox, size_t index)
{
    struct queue *queue = outbox->configured[index];
    queue->status.down = queue->health.down;
    queue->status.oldest_pending_ms = ages_oldest_ms(&queue->ages);
    return &queue->status;
}

bool outbox_is_sated(const struct outbox *outbox, size_t index)
{
    return paging_is_sated(outbox->configured[index]);
}

uint64_t outbox_pending(const struct outbox *outbox)
{
    uint64_t pending = 0;
    for (size_t i = 0; i < outbox->queue_count; i++)
        pending += outbox->queues[i]->status.pending;
    return pending;
}

uint64_t outbox_in_flight(const struct outbox *outbox)
{
    uint64_t in_flight = 0;
    for (size_t i = 0; i < outbox->queue_count; i++)
        in_flight += outbox->queues[i]->status.in_flight;
    return in_flight;
}

uint64_t outbox_dead(const struct outbox *outbox)
{
    return outbox->dead.count;
}

size_t outbox_memory_bytes(const struct outbox *outbox)
{
    return outbox->resident_bytes;
}
