/* http: the destination that sends webhooks. libcurl's own work bounds what one thread can send, so
 * a high concurrency is shared out among several. A light load stays on the first. */
#include <sched.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/error.h"
#include "base/log.h"
#include "base/memory.h"
#include "destination/http_check.h"
#include "destination/http_sender.h"

enum { MAX_SENDERS = 4, MIN_REQUESTS_PER_SENDER = 8 };

struct http {
    struct event_base *loop;
    const struct destination_settings *settings;
    int64_t wanted; /* How many senders there may be. Each starts when it is first needed. */
    int64_t started;
    struct http_sender *senders[MAX_SENDERS];
};

static int64_t senders_for(int64_t concurrency)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) != 0)
        return 1;
    int64_t useful = MIN(concurrency / MIN_REQUESTS_PER_SENDER, CPU_COUNT(&cores));
    return MAX(MIN(useful, MAX_SENDERS), 1);
}

static void *create(struct event_base *loop, const struct destination_settings *settings,
                    struct error *error)
{
    struct http_sender *first = http_sender_create(loop, settings, error);
    if (!first)
        return NULL;
    struct http *http = memory_allocate(sizeof *http);
    *http = (struct http){loop, settings, senders_for(settings->concurrency), 1, {first}};
    return http;
}

static bool add_sender(struct http *http)
{
    struct error error;
    if (!(http->senders[http->started] = http_sender_create(http->loop, http->settings, &error))) {
        log_warning("destination %s goes on with fewer threads: %s", http->settings->name,
                    error.message);
        http->wanted = http->started;
        return false;
    }
    http->started++;
    return true;
}

/* The shares add up to the concurrency, so the connections do too. */
static struct http_sender *choose_sender(struct http *http)
{
    for (int64_t i = 0; i < http->wanted && (i < http->started || add_sender(http)); i++) {
        int64_t share = (http->settings->concurrency + i) / http->wanted;
        if (http_sender_in_flight(http->senders[i]) < share)
            return http->senders[i];
    }
    return http->senders[0];
}

static void submit(void *self, struct batch *batch)
{
    http_sender_submit(choose_sender(self), batch);
}

static void destroy(void *self)
{
    struct http *http = self;
    for (int64_t i = 0; i < http->started; i++)
        http_sender_destroy(http->senders[i]);
    free(http);
}

const struct driver http_driver = {"http", http_check, create, submit, destroy};
