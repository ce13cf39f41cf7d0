#include "base/mailbox.h"

#include <errno.h>
#include <event2/event.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/error.h"
#include "base/memory.h"

struct mailbox {
    _Atomic(struct mail *) newest;
    int descriptor;
    struct event *readable;
    void (*receive)(void *context, struct mail *first);
    void *context;
};

void mailbox_deliver(struct mailbox *mailbox)
{
    struct mail *oldest = NULL;
    for (struct mail *mail = atomic_exchange(&mailbox->newest, NULL), *next; mail; mail = next) {
        next = mail->next;
        mail->next = oldest;
        oldest = mail;
    }
    if (oldest)
        mailbox->receive(mailbox->context, oldest);
}

static void on_readable(evutil_socket_t descriptor, short what, void *context)
{
    (void)what;
    eventfd_t wake_ups;
    /* Read first: mail that is posted in between then wakes us again. */
    eventfd_read(descriptor, &wake_ups);
    mailbox_deliver(context);
}

struct mailbox *mailbox_create(struct event_base *loop,
                               void (*receive)(void *context, struct mail *first), void *context,
                               struct error *error)
{
    int descriptor = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    if (descriptor < 0) {
        error_set(error, "cannot create an eventfd: %s", strerror(errno));
        return NULL;
    }
    struct mailbox *mailbox = memory_zeroed(1, sizeof *mailbox);
    mailbox->descriptor = descriptor;
    mailbox->readable = event_new(loop, descriptor, EV_READ | EV_PERSIST, on_readable, mailbox);
    mailbox->receive = receive;
    mailbox->context = context;
    event_add(mailbox->readable, NULL);
    return mailbox;
}

void mailbox_destroy(struct mailbox *mailbox)
{
    if (!mailbox)
        return;
    event_free(mailbox->readable);
    close(mailbox->descriptor);
    free(mailbox);
}

bool mailbox_add(struct mailbox *mailbox, struct mail *mail)
{
    struct mail *newest = atomic_load(&mailbox->newest);
    do {
        mail->next = newest;
    } while (!atomic_compare_exchange_weak(&mailbox->newest, &newest, mail));
    return !newest;
}

void mailbox_wake(struct mailbox *mailbox)
{
    eventfd_write(mailbox->descriptor, 1);
}

void mailbox_post(struct mailbox *mailbox, struct mail *mail)
{
    if (mailbox_add(mailbox, mail))
        mailbox_wake(mailbox);
}
