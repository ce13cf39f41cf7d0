#include "store/writer.h"

#include <event2/event.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/memory.h"
#include "base/task.h"
#include "store/placement.h"

struct writer {
    struct tables *tables;
    pthread_t thread;
    struct placement placement;
    struct event_base *base;
    struct mailbox *inbox;
    struct mailbox *committed_box;
    struct mailbox *finished_box;
    void (*committed)(void *context, struct mail *changes);
    void *context;
    bool stopping;
    struct mail stop_request;
    struct mail room_notice;
    atomic_bool room_notice_posted;
    struct room room;

    /* The thread's own. */
    struct committer *committer;
    struct task *jobs_task;
    struct mail *jobs;
};

static void on_fullness_changed(void *context)
{
    struct writer *writer = context;
    if (!atomic_exchange(&writer->room_notice_posted, true))
        mailbox_post(writer->committed_box, &writer->room_notice);
}

static void hand_back(struct writer *writer, struct changes *changes)
{
    for (struct mail *job = changes->jobs, *next; job; job = next) {
        next = job->next;
        job->next = writer->jobs;
        writer->jobs = job;
        task_run_soon(writer->jobs_task);
    }
    mailbox_post(writer->committed_box, &changes->mail);
}

static void on_mail(void *context, struct mail *mail)
{
    struct writer *writer = context;
    while (mail && mail != &writer->stop_request) {
        struct mail *end = committer_commit(writer->committer, mail, &writer->stop_request);
        for (struct mail *next; mail != end; mail = next) {
            next = mail->next;
            hand_back(writer, CONTAINER_OF(mail, struct changes, mail));
        }
        committer_tidy(writer->committer);
    }
    if (mail)
        event_base_loopbreak(writer->base);
}

static void run_jobs(void *context)
{
    struct writer *writer = context;
    for (struct mail **link = &writer->jobs; *link;) {
        struct job *job = CONTAINER_OF(*link, struct job, mail);
        if (job->work(job, writer->tables->database)) {
            link = &job->mail.next;
        } else {
            *link = job->mail.next;
            mailbox_post(writer->finished_box, &job->mail);
        }
    }
    if (writer->jobs)
        task_run_after(writer->jobs_task, 0);
}

static void *run_thread(void *context)
{
    struct writer *writer = context;
    pthread_setname_np(pthread_self(), "knell-store");
    committer_begin(writer->committer);
    event_base_dispatch(writer->base);
    committer_end(writer->committer);
    return NULL;
}

static void on_committed(void *context, struct mail *first)
{
    struct writer *writer = context;
    for (struct mail **link = &first; *link; link = &(*link)->next) {
        if (*link == &writer->room_notice) {
            *link = writer->room_notice.next;
            writer->room_notice_posted = false;
            break;
        }
    }
    writer->committed(writer->context, first);
}

static void on_finished(void *context, struct mail *first)
{
    struct writer *writer = context;
    /* A job's result implies that the changes before it are durable, so those are told first. */
    mailbox_deliver(writer->committed_box);
    for (struct mail *mail = first, *next; mail; mail = next) {
        next = mail->next;
        struct job *job = CONTAINER_OF(mail, struct job, mail);
        job->finish(job, !writer->stopping);
    }
}

static void destroy(struct writer *writer)
{
    task_destroy(writer->jobs_task);
    committer_destroy(writer->committer);
    mailbox_destroy(writer->inbox);
    mailbox_destroy(writer->committed_box);
    mailbox_destroy(writer->finished_box);
    if (writer->base)
        event_base_free(writer->base);
    free(writer);
}

struct writer *writer_start(struct event_base *loop, struct tables *tables,
                            void (*committed)(void *context, struct mail *changes), void *context,
                            struct error *error)
{
    struct writer *writer = memory_zeroed(1, sizeof *writer);
    writer->tables = tables;
    writer->committed = committed;
    writer->context = context;
    error_set(error, "cannot start the store's thread");
    if (!(writer->base = event_base_new()) ||
        !(writer->inbox = mailbox_create(writer->base, on_mail, writer, error)) ||
        !(writer->committed_box = mailbox_create(loop, on_committed, writer, error)) ||
        !(writer->finished_box = mailbox_create(loop, on_finished, writer, error)))
        goto failed;
    writer->jobs_task = task_create(writer->base, run_jobs, writer);
    writer->committer =
        committer_create(writer->base, tables, &writer->room, on_fullness_changed, writer);
    if (pthread_create(&writer->thread, NULL, run_thread, writer) != 0)
        goto failed;
    placement_start(&writer->placement, writer->thread);
    return writer;
failed:
    destroy(writer);
    return NULL;
}

void writer_submit(struct writer *writer, struct changes *changes)
{
    placement_suit(&writer->placement, changes);
    mailbox_post(writer->inbox, &changes->mail);
}

void writer_stop(struct writer *writer)
{
    writer->stopping = true;
    committer_lose_patience(writer->committer);
    mailbox_post(writer->inbox, &writer->stop_request);
    pthread_join(writer->thread, NULL);
    mailbox_deliver(writer->finished_box);
    on_finished(writer, writer->jobs);
    destroy(writer);
}

const struct room *writer_room(const struct writer *writer)
{
    return &writer->room;
}
