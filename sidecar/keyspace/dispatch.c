#include "keyspace/dispatch.h"

#include <ctype.h>

#include "keyspace/commands/commands.h"
#include "keyspace/room.h"
#include "store/store.h"

enum { QUOTED_ARGUMENTS_BYTES = 128, MIB = 1024 * 1024 };

static bool refuse_unknown(struct call *call)
{
    const char *advice = command_advice(call->arguments[0]);
    if (advice)
        return reply_error(call->reply, "ERR unknown command '%.*s': %s",
                           CALL_QUOTE(call->arguments[0]), advice);
    struct buffer quoted = {0};
    for (size_t i = 1; i < call->count && quoted.size < QUOTED_ARGUMENTS_BYTES; i++) {
        struct bytes argument = call->arguments[i];
        if (argument.size > QUOTED_ARGUMENTS_BYTES - quoted.size)
            argument.size = QUOTED_ARGUMENTS_BYTES - quoted.size;
        buffer_format(&quoted, "'%.*s' ", BYTES_PRINT(argument));
    }
    reply_error(call->reply, "ERR unknown command '%.*s', with args beginning with: %s",
                CALL_QUOTE(call->arguments[0]), buffer_text(&quoted));
    buffer_free(&quoted);
    return false;
}

static bool refuse_unknown_subcommand(struct call *call, const struct command *parent)
{
    char name[16] = "";
    for (size_t i = 0; parent->name[i] && i < sizeof name - 1; i++)
        name[i] = (char)toupper(parent->name[i]);
    return reply_error(call->reply, "ERR unknown subcommand '%.*s'. Try %s HELP.",
                       CALL_QUOTE(call->arguments[1]), name);
}

static bool find_command(struct call *call)
{
    const struct command *command = command_find(&call->server->commands, call->arguments[0]);
    if (!command) {
        refuse_unknown(call);
        return false;
    }
    bool is_parent = command->keys.first == 0 && command_subcommand_count(command) > 0;
    call->command = is_parent && call->count > 1
                        ? command_find_subcommand(command, call->arguments[1])
                        : command;
    if (!call->command)
        refuse_unknown_subcommand(call, command);
    return call->command != NULL;
}

static bool check_sizes(struct call *call, size_t request_bytes)
{
    if (request_bytes <= TIMERS_MAX_KEY_BYTES)
        return true;
    const struct command_keys *keys = &call->command->keys;
    size_t keys_end = command_keys_end(call->command, call->count);
    for (size_t i = (size_t)keys->first; i < keys_end; i += (size_t)keys->step) {
        if (call->arguments[i].size > TIMERS_MAX_KEY_BYTES)
            return reply_error(call->reply, "ERR key exceeds maximum allowed size (64 KiB)");
    }
    unsigned flags = call->command->flags;
    for (size_t i = 1; i < call->count; i++) {
        if ((flags & COMMAND_MATCHES || (flags & COMMAND_PUBLISHES && i == 1)) &&
            call->arguments[i].size > KEYSPACE_MAX_PATTERN_BYTES)
            return reply_error(call->reply,
                               "ERR pattern or channel exceeds maximum allowed size (128 KiB)");
        if (call->arguments[i].size > TIMERS_MAX_VALUE_BYTES)
            return reply_error(call->reply, COMMANDS_VALUE_TOO_LARGE);
    }
    return true;
}

static bool check_room(struct call *call)
{
    struct room room = {0};
    room_add(&room, call, call->client->db);
    const char *refusal = room_refusal(&room, call->server);
    return !refusal || reply_error(call->reply, "%s", refusal);
}

static bool check(struct call *call, size_t request_bytes)
{
    const struct client *client = call->client;
    const struct command *command = call->command;
    if (!command_takes(command, call->count))
        return call_refuse_arity(call);
    if (!client->is_authenticated && !(command->flags & COMMAND_BEFORE_AUTH))
        return reply_error(call->reply, "NOAUTH Authentication required.");
    if (!client->resp3 && pubsub_subscription_count(&client->subscriber) > 0 &&
        !(command->flags & COMMAND_WHILE_SUBSCRIBED))
        return reply_error(
            call->reply,
            "ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / "
            "QUIT / RESET are allowed in this context",
            command->name);
    return check_sizes(call, request_bytes) && check_room(call);
}

/* A refused command dooms the transaction that it was meant for. A refused EXEC ends it, and says
 * so around the error that was written from mark on. */
static void refuse_transaction(struct call *call, size_t mark)
{
    struct transaction *transaction = &call->client->transaction;
    transaction->is_refused = transaction->is_open;
    if (!call->command || call->command->run != run_exec)
        return;
    struct buffer *out = call->reply->out;
    struct bytes error = bytes_after(buffer_bytes(out), mark + strlen("-"));
    error.size -= strlen("\r\n");
    if (bytes_start_with(error, BYTES("ERR ")))
        error = bytes_after(error, strlen("ERR "));
    struct buffer cause = {0};
    buffer_add(&cause, error);
    out->size = mark;
    commands_abort_transaction(call, buffer_text(&cause));
    buffer_free(&cause);
}

static void queue(struct call *call, const struct request *request)
{
    struct transaction *transaction = &call->client->transaction;
    size_t max_bytes = call->server->allowance.request_bytes;
    if (transaction->queue.size + request->size > max_bytes) {
        reply_error(call->reply, "ERR transaction exceeds maximum allowed size (%zu MiB)",
                    max_bytes / MIB);
        call->client->is_closing = true;
        return;
    }
    if (!transaction->is_refused)
        transaction_add(transaction, call->command, request);
    reply_status(call->reply, "QUEUED");
}

bool dispatch(struct client *client, const struct request *request)
{
    struct reply reply = {.out = &client->output.buffer, .resp3 = client->resp3};
    struct call call = {
        .server = client->server,
        .keys = client->server->keys,
        .client = client,
        .arguments = request->arguments,
        .count = request->count,
        .reply = &reply,
    };
    size_t mark = reply_mark(&reply);
    if (!find_command(&call) || !check(&call, request->size)) {
        refuse_transaction(&call, mark);
        return true;
    }
    const struct command *command = client->last_command = call.command;
    if (client->transaction.is_open && !(command->flags & COMMAND_NEVER_QUEUED)) {
        queue(&call, request);
        return true;
    }
    unsigned flags = command->run == run_exec ? client->transaction.flags : command->flags;
    if (flags & COMMAND_AFTER_DUE && !keys_fire_due(call.keys, ALL_STRANDS)) {
        if (!store_is_spent(call.keys->store))
            return false;
        reply_error(&reply, "MISCONF knell's disk is too full to fire the keys that are due, which "
                            "this command has to wait for.");
        refuse_transaction(&call, mark);
        return true;
    }

    size_t max_bytes = call.server->allowance.request_bytes;
    reply.max_out_bytes = mark + max_bytes;
    command->run(&call);
    call.server->commands_run++;
    if (reply.is_too_large) {
        reply.out->size = mark;
        reply_error(&(struct reply){.out = reply.out},
                    "ERR the command ran, but its reply exceeds maximum allowed size (%zu MiB)",
                    max_bytes / MIB);
        client->is_closing = true;
    }
    return true;
}
