/* mailbox: hands work from any thread to one receiving thread, in order, with one wake-up per
 * batch. */
#ifndef KNELL_BASE_MAILBOX_H
#define KNELL_BASE_MAILBOX_H
#include <stdbool.h>

struct error;
struct event_base;
struct mailbox;

/* Embedded in what is sent. It belongs to the receiver from the post on. */
struct mail {
    struct mail *next;
};

/* receive runs on loop's thread, with all the mail that has arrived, oldest first. Create and
 * destroy a mailbox on that thread, or while it is not running. */
struct mailbox *mailbox_create(struct event_base *loop,
                               void (*receive)(void *context, struct mail *first), void *context,
                               struct error *error);
void mailbox_destroy(struct mailbox *mailbox); /* Accepts NULL. Unread mail stays its owner's. */
void mailbox_post(struct mailbox *mailbox, struct mail *mail);
/* A post in two halves. If add returns true, nothing more is received until its caller wakes. */
bool mailbox_add(struct mailbox *mailbox, struct mail *mail);
void mailbox_wake(struct mailbox *mailbox);
void mailbox_deliver(struct mailbox *mailbox); /* Receives now, without waiting for the loop. */
#endif
