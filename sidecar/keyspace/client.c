#include "keyspace/client.h"

#include <errno.h>
#include <event2/event.h>
#include <netdb.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "keyspace/dispatch.h"
#include "keyspace/server.h"
#include "store/store.h"

enum {
    /* Many clients send a whole pipeline before they read, and would hang if knell stopped reading
     * as soon as replies pile up. So each may be this far ahead, in replies and again in requests,
     * as long as all together hold little. */
    GENEROUS_LEAD_BYTES = 16 * 1024 * 1024,
    GENEROUS_UNTIL_BYTES = 64 * 1024 * 1024,
    TIGHT_LEAD_BYTES = 16 * 1024,
    /* Lets a short pipeline finish, so that its replies leave in one write. */
    OVERTIME_US = 100,
    PREFETCH_FROM_KEYS = 10000, /* Fewer stay in the processor's cache. */
    PREFETCH_REQUEST_BYTES = 4096,
};

void client_reset(struct client *client)
{
    struct keys *keys = client->server->keys;
    transaction_end(&client->transaction, &keys->watched);
    pubsub_leave(&keys->pubsub, &client->subscriber);
    free(client->name);
    client->name = NULL;
    client->db = 0;
    client->resp3 = false;
    client->is_authenticated = !client->server->password;
}

void client_create(struct server *server, int socket)
{
    struct client *client = memory_zeroed(1, sizeof *client);
    client->server = server;
    client->socket = socket;
    client->id = (int64_t)++server->connections;
    client->connected_ms = client->active_ms = clock_wall_ms();
    client_reset(client);
    server_add_client(server, client);
}

void client_format_address(const struct client *client, bool own_end, struct buffer *out)
{
    struct sockaddr_storage storage = {0};
    struct sockaddr *address = (struct sockaddr *)&storage;
    socklen_t size = sizeof storage;
    char host[NI_MAXHOST];
    char port[NI_MAXSERV];
    int failed = own_end ? getsockname(client->socket, address, &size)
                         : getpeername(client->socket, address, &size);
    if (storage.ss_family == AF_UNIX)
        buffer_add_text(out, "unix:0");
    else if (failed || getnameinfo(address, size, host, sizeof host, port, sizeof port,
                                   NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        buffer_add_text(out, "?:0");
    else
        buffer_format(out, storage.ss_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
}

void client_drop(struct client *client)
{
    client->is_dropped = client->is_closing = true;
    client->server->buffered_bytes -= client->counted_bytes;
    client->counted_bytes = 0;
    /* At once: one message to many subscribers can fill and drop them all within a command. */
    if (client != client->server->running) {
        buffer_free(&client->output.buffer);
        client->output = (struct output){0};
    }
    server_enqueue(client->server, client, QUEUE_SENDING);
}

static void drop_because(struct client *client, const char *reason)
{
    struct buffer address = {0};
    client_format_address(client, false, &address);
    log_warning("keyspace: closed the connection of %s: %s", buffer_text(&address), reason);
    buffer_free(&address);
    client_drop(client);
}

void client_count_memory(struct client *client)
{
    struct server *server = client->server;
    if (client->is_dropped)
        return;
    size_t bytes = client->input.size + client->output.buffer.size +
                   transaction_memory_bytes(&client->transaction) + client->subscriber.memory_bytes;
    server->buffered_bytes += bytes - client->counted_bytes;
    client->counted_bytes = bytes;
    while (server->buffered_bytes > server->allowance.total_bytes)
        drop_because(server_largest_client(server),
                     "clients' requests and replies take too much memory, and it held most");
}

static void hold_output(struct client *client, size_t offset, uint64_t reveals)
{
    struct server *server = client->server;
    if (reveals <= store_durable_sequence(server->keys->store))
        return;
    output_hold(&client->output, offset, reveals, server->turn_first_sequence);
    store_hurry(server->keys->store);
}

void client_deliver(struct subscriber *subscriber, const struct message *message)
{
    struct client *client = CONTAINER_OF(subscriber, struct client, subscriber);
    struct server *server = client->server;
    if (client->is_closing)
        return;
    /* A message that a client causes itself must not land in the middle of its reply. */
    bool is_own = client == server->running;
    struct reply reply = {.out = is_own ? &server->own_messages : &client->output.buffer,
                          .resp3 = client->resp3};
    size_t start = reply_mark(&reply);
    reply_push(&reply, message->pattern ? 4 : 3);
    reply_text(&reply, message->pattern ? "pmessage" : "message");
    if (message->pattern)
        reply_bulk(&reply, *message->pattern);
    reply_bulk(&reply, message->channel);
    reply_bulk(&reply, message->payload);

    if (!is_own)
        hold_output(client, start, message->reveals);
    else if (message->reveals > server->keys->reveals)
        server->keys->reveals = message->reveals;
    if ((is_own ? reply.out->size : output_unsent_bytes(&client->output)) >
        KEYSPACE_MAX_SUBSCRIBER_BYTES)
        drop_because(client, "it subscribes, and has left 32 MiB of messages unread");
    client_count_memory(client);
    if (!client->is_blocked)
        server_enqueue(server, client, QUEUE_SENDING);
}

static size_t lead_bytes(const struct client *client)
{
    const struct server *server = client->server;
    bool generous = client->is_authenticated && server->buffered_bytes < GENEROUS_UNTIL_BYTES &&
                    server->buffered_bytes < server->allowance.total_bytes / 2;
    return generous ? GENEROUS_LEAD_BYTES : TIGHT_LEAD_BYTES;
}

static bool is_stalled(const struct client *client)
{
    return output_unsent_bytes(&client->output) > lead_bytes(client);
}

/* False if the request has to be offered again later. */
static bool run_request(struct client *client, const struct request *request)
{
    struct server *server = client->server;
    struct buffer *out = &client->output.buffer;
    size_t start = out->size;
    /* What a client publishes may tell of the writes that it made before. */
    size_t holds = client->output.hold_count;
    server->keys->reveals = holds > 0 ? client->output.holds[holds - 1].sequence : 0;

    server->running = client;
    bool ran = dispatch(client, request);
    server->running = NULL;
    if (server->own_messages.size > 0) {
        buffer_add(out, buffer_bytes(&server->own_messages));
        buffer_free(&server->own_messages);
    }
    if (out->size > start)
        hold_output(client, start, server->keys->reveals);
    return ran;
}

static void refuse_input(struct client *client, enum request_status status, const char *problem)
{
    if (status == REQUEST_FOREIGN) {
        drop_because(client, "it speaks HTTP, TLS or another protocol, and this port takes only "
                             "plain Redis commands");
        return;
    }
    reply_error(&(struct reply){.out = &client->output.buffer}, "ERR Protocol error: %s%s", problem,
                client->is_authenticated ? "" : " (before AUTH)");
    client->is_closing = true;
}

/* Among many keys, a command spends most of its time waiting for memory. In a pipeline the next few
 * can wait together. Returns how much of input it looked at. */
static size_t prefetch_keys(struct client *client, struct bytes input)
{
    struct server *server = client->server;
    struct request *request = &server->request;
    struct bytes keys[TIMERS_PREFETCH_KEYS];
    size_t count = 0;
    size_t seen = 0;
    if (timers_total_keys(server->keys->timers) < PREFETCH_FROM_KEYS)
        return input.size;
    /* An inline request's arguments would not outlast the next one's. */
    for (size_t i = 0; i < TIMERS_PREFETCH_KEYS && seen < input.size && input.data[seen] == '*';
         i++) {
        if (request_parse(request, &(struct request_progress){0}, bytes_after(input, seen),
                          PREFETCH_REQUEST_BYTES) != REQUEST_COMPLETE)
            break;
        seen += request->size;
        if (request->count > 1)
            keys[count++] = request->arguments[1];
    }
    if (count > 1)
        timers_prefetch(server->keys->timers, client->db, keys, count);
    return seen;
}

/* Returns how much of input it used. */
static size_t run_requests(struct client *client, struct bytes input, int64_t until_us)
{
    struct server *server = client->server;
    struct request *request = &server->request;
    size_t used = 0;
    size_t prefetched = 0;
    client->has_backlog = false;
    while (used < input.size && !client->is_closing) {
        int64_t now_us = clock_wall_us();
        client->active_ms = server->keys->now_ms = now_us / 1000;
        client->has_backlog = true;
        if (is_stalled(client) || (used > 0 && now_us > until_us + OVERTIME_US))
            break;
        if (used >= prefetched)
            prefetched = used + prefetch_keys(client, bytes_after(input, used));
        enum request_status status =
            request_parse(request, &client->progress, bytes_after(input, used),
                          client->is_authenticated ? server->allowance.request_bytes
                                                   : KEYSPACE_MAX_UNAUTHENTICATED_BYTES);
        if (status == REQUEST_COMPLETE && request->count > 0 && !run_request(client, request))
            break;
        client->has_backlog = false;
        if (status == REQUEST_INCOMPLETE)
            break;
        if (status == REQUEST_COMPLETE)
            used += request->size;
        else
            refuse_input(client, status, request->problem);
    }
    return used;
}

static struct bytes receive(struct client *client)
{
    char *into = client->server->read_buffer;
    client->is_readable = false;
    size_t room = client->is_authenticated ? SERVER_TRANSFER_BYTES : TIGHT_LEAD_BYTES;
    ssize_t size = recv(client->socket, into, room, 0);
    if (size == 0)
        client->input_ended = true;
    else if (size < 0 && errno != EAGAIN && errno != EINTR)
        client_drop(client);
    return (struct bytes){into, size > 0 ? (size_t)size : 0};
}

static bool wants_input(const struct client *client)
{
    if (client->input_ended || client->is_closing)
        return false;
    return !client->has_backlog || !is_stalled(client) ||
           client->input.size - client->input_used_bytes < lead_bytes(client);
}

static void take_input(struct client *client, int64_t until_us)
{
    struct buffer *input = &client->input;
    bool reads =
        client->is_readable && wants_input(client) && (!client->has_backlog || is_stalled(client));
    if (reads && input->size == 0) {
        struct bytes fresh = receive(client);
        buffer_add(input, bytes_after(fresh, run_requests(client, fresh, until_us)));
        return;
    }
    if (reads)
        buffer_add(input, receive(client));
    else if (!client->has_backlog)
        return;
    struct bytes unused = bytes_after(buffer_bytes(input), client->input_used_bytes);
    client->input_used_bytes += run_requests(client, unused, until_us);
    if (client->input_used_bytes >= input->size - client->input_used_bytes) {
        /* A new buffer, as the old one may have grown for a large request. */
        struct buffer rest = {0};
        buffer_add(&rest, bytes_after(buffer_bytes(input), client->input_used_bytes));
        buffer_free(input);
        *input = rest;
        client->input_used_bytes = 0;
    }
}

static void on_unblocked(evutil_socket_t socket, short what, void *context)
{
    (void)socket;
    (void)what;
    struct client *client = context;
    client->is_blocked = false;
    server_enqueue(client->server, client, QUEUE_SENDING);
}

static void send_output(struct client *client, size_t max_bytes)
{
    output_release(&client->output, store_durable_sequence(client->server->keys->store));
    struct bytes bytes = output_sendable(&client->output);
    if (bytes.size == 0 || client->is_blocked || client->is_dropped)
        return;
    size_t size = bytes.size < max_bytes ? bytes.size : max_bytes;
    ssize_t sent = send(client->socket, bytes.data, size, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN && errno != EINTR) {
        client_drop(client);
        return;
    }
    if (sent > 0)
        output_mark_sent(&client->output, (size_t)sent);
    if (sent == (ssize_t)size)
        return;
    if (!client->unblocked)
        client->unblocked =
            event_new(client->server->loop, client->socket, EV_WRITE, on_unblocked, client);
    event_add(client->unblocked, NULL);
    client->is_blocked = true;
}

void client_destroy(struct client *client)
{
    send_output(client, SIZE_MAX);
    server_remove_client(client->server, client);
    client_reset(client);
    if (client->unblocked)
        event_free(client->unblocked);
    close(client->socket);
    buffer_free(&client->input);
    buffer_free(&client->output.buffer);
    free(client->library);
    free(client->library_version);
    free(client);
}

void client_send(struct client *client)
{
    struct server *server = client->server;
    if (client->input_ended && !client->has_backlog)
        client->is_closing = true;
    send_output(client, SERVER_TRANSFER_BYTES);
    if (client->is_dropped || (client->is_closing && output_unsent_bytes(&client->output) == 0)) {
        client_destroy(client);
        return;
    }

    client_count_memory(client);
    server_poll_client(server, client, wants_input(client));
    bool could_run = client->has_backlog && !client->is_closing && !is_stalled(client);
    if (could_run)
        server_enqueue(server, client, server_is_paused(server) ? QUEUE_COMMIT : QUEUE_RUNNING);
    if (!client->is_blocked && output_sendable(&client->output).size > 0)
        server_enqueue(server, client, QUEUE_SENDING);
    if (client->output.hold_count > 0)
        server_enqueue(server, client, QUEUE_COMMIT);
}

void client_run(struct client *client, int64_t until_us)
{
    struct server *server = client->server;
    server->allowance = memory_limit_allowance(server->allocatable_bytes,
                                               timers_memory_bytes(server->keys->timers));
    if (!server_is_paused(server) && !client->is_closing)
        take_input(client, until_us);
    client_send(client);
}
