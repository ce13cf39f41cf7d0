#include "destination/worker.h"

#include <event2/event.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/task.h"
#include "destination/driver.h"

/* Wakes the other thread once per turn. Woken for each batch, it would take over a busy core each
 * time, handle that one batch and sleep again. */
struct chute {
    struct mailbox *mailbox;
    struct task *wake;
};

struct worker {
    const char *name;
    struct event_base *loop;
    struct chute submitted;
    struct chute finished;
    struct mail stop;
    pthread_t thread;
    bool running;
    void (*begin)(void *context, struct batch *batch);
    void *context;
};

static void wake_receiver(void *mailbox)
{
    mailbox_wake(mailbox);
}

static bool chute_open(struct chute *chute, struct event_base *sender, struct mailbox *mailbox)
{
    *chute = (struct chute){mailbox, task_create(sender, wake_receiver, mailbox)};
    return mailbox != NULL;
}

static void chute_close(struct chute *chute)
{
    task_destroy(chute->wake);
    mailbox_destroy(chute->mailbox);
}

static void chute_send(struct chute *chute, struct batch *batch)
{
    if (mailbox_add(chute->mailbox, &batch->mail))
        task_run_soon(chute->wake);
}

static void on_submitted(void *context, struct mail *mail)
{
    struct worker *worker = context;
    for (struct mail *next; mail; mail = next) {
        next = mail->next;
        if (mail == &worker->stop)
            event_base_loopbreak(worker->loop);
        else
            worker->begin(worker->context, CONTAINER_OF(mail, struct batch, mail));
    }
}

static struct event_base *create_loop(struct error *error)
{
    struct event_config *config = event_config_new();
    event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NOLOCK |
                                      EVENT_BASE_FLAG_IGNORE_ENV);
    struct event_base *loop = event_base_new_with_config(config);
    event_config_free(config);
    if (!loop)
        error_set(error, "cannot create an event loop");
    return loop;
}

struct worker *worker_create(struct event_base *loop, const struct destination_settings *settings,
                             void (*begin)(void *context, struct batch *batch), void *context,
                             struct error *error)
{
    struct worker *worker = memory_allocate(sizeof *worker);
    *worker = (struct worker){
        .name = destination_kind_name(settings), .begin = begin, .context = context};
    if ((worker->loop = create_loop(error)) &&
        chute_open(&worker->finished, worker->loop, batch_mailbox_create(loop, error)) &&
        chute_open(&worker->submitted, loop,
                   mailbox_create(worker->loop, on_submitted, worker, error)))
        return worker;
    worker_destroy(worker);
    return NULL;
}

struct event_base *worker_loop(const struct worker *worker)
{
    return worker->loop;
}

static void *run(void *context)
{
    struct worker *worker = context;
    pthread_setname_np(pthread_self(), worker->name);
    event_base_dispatch(worker->loop);
    return NULL;
}

bool worker_start(struct worker *worker, struct error *error)
{
    int failure = pthread_create(&worker->thread, NULL, run, worker);
    worker->running = failure == 0;
    return worker->running || error_set(error, "cannot start a thread: %s", strerror(failure));
}

void worker_submit(struct worker *worker, struct batch *batch)
{
    chute_send(&worker->submitted, batch);
}

void worker_finish(struct worker *worker, struct batch *batch)
{
    chute_send(&worker->finished, batch);
}

void worker_stop(struct worker *worker)
{
    if (!worker || !worker->running)
        return;
    mailbox_add(worker->submitted.mailbox, &worker->stop);
    mailbox_wake(worker->submitted.mailbox);
    pthread_join(worker->thread, NULL);
    worker->running = false;
}

void worker_destroy(struct worker *worker)
{
    if (!worker)
        return;
    chute_close(&worker->submitted);
    chute_close(&worker->finished);
    if (worker->loop)
        event_base_free(worker->loop);
    free(worker);
}
