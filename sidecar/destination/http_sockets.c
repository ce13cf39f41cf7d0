/* libcurl takes up and drops a connection's socket for every request, which would cost two system
 * calls each time. So a connection that has served one stays watched until it closes or speaks
 * while idle. Other sockets may close without notice: the resolver's, and in libcurl 7.88 any that
 * never connected. Those are watched only as asked. */
#include "destination/http_sockets.h"

#include <event2/event.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/map.h"
#include "base/memory.h"

struct http_sockets {
    struct event_base *loop;
    void (*ready)(void *context, curl_socket_t socket, int flags);
    void *context;
    struct map watches; /* By descriptor. */
};

struct watch {
    struct http_sockets *sockets;
    struct event *event; /* NULL while it is not watched. */
    bool is_kept;
    bool is_wanted;
};

static void unwatch(struct watch *watch)
{
    if (watch->event)
        event_free(watch->event);
    watch->event = NULL;
}

static void free_watch(void *watch)
{
    if (watch)
        unwatch(watch);
    free(watch);
}

static struct watch *watch_of(struct http_sockets *sockets, curl_socket_t socket)
{
    struct watch *watch = map_get(&sockets->watches, BYTES_OF_OBJECT(socket));
    if (!watch) {
        watch = memory_allocate(sizeof *watch);
        *watch = (struct watch){.sockets = sockets};
        map_put(&sockets->watches, BYTES_OF_OBJECT(socket), watch);
    }
    return watch;
}

static void forget(struct http_sockets *sockets, curl_socket_t socket)
{
    free_watch(map_remove(&sockets->watches, BYTES_OF_OBJECT(socket)));
}

static void on_ready(evutil_socket_t socket, short what, void *context)
{
    struct watch *watch = context;
    int flags = (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0);
    if (watch->is_wanted)
        watch->sockets->ready(watch->sockets->context, socket, flags);
    else
        unwatch(watch);
}

static int on_wish(CURL *easy, curl_socket_t socket, int wish, void *context, void *unused)
{
    (void)easy;
    (void)unused;
    struct http_sockets *sockets = context;
    struct watch *watch = watch_of(sockets, socket);
    watch->is_wanted = wish != CURL_POLL_REMOVE;
    if (!watch->is_wanted) {
        if (!watch->is_kept)
            forget(sockets, socket);
        return 0;
    }
    short events = (short)(EV_PERSIST | (wish & CURL_POLL_IN ? EV_READ : 0) |
                           (wish & CURL_POLL_OUT ? EV_WRITE : 0));
    if (!watch->event || event_get_events(watch->event) != events) {
        unwatch(watch);
        watch->event = event_new(sockets->loop, socket, events, on_ready, watch);
        event_add(watch->event, NULL);
    }
    return 0;
}

static int close_connection(void *context, curl_socket_t socket)
{
    forget(context, socket);
    return close(socket);
}

struct http_sockets *
http_sockets_create(struct event_base *loop, CURLM *multi,
                    void (*ready)(void *context, curl_socket_t socket, int flags), void *context)
{
    struct http_sockets *sockets = memory_allocate(sizeof *sockets);
    *sockets = (struct http_sockets){.loop = loop, .ready = ready, .context = context};
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, on_wish);
    curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, sockets);
    return sockets;
}

void http_sockets_destroy(struct http_sockets *sockets)
{
    if (sockets)
        map_free(&sockets->watches, free_watch);
    free(sockets);
}

void http_sockets_serve(struct http_sockets *sockets, CURL *easy)
{
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETFUNCTION, close_connection);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETDATA, sockets);
}

void http_sockets_keep(struct http_sockets *sockets, CURL *easy)
{
    long new_connections = 0;
    curl_socket_t socket = CURL_SOCKET_BAD;
    curl_easy_getinfo(easy, CURLINFO_NUM_CONNECTS, &new_connections);
    if (new_connections > 0)
        curl_easy_getinfo(easy, CURLINFO_ACTIVESOCKET, &socket);
    if (socket != CURL_SOCKET_BAD)
        watch_of(sockets, socket)->is_kept = true;
}
