#include "keyspace/keyspace.h"

#include <stdlib.h>

#include "base/memory.h"
#include "config/settings.h"
#include "keyspace/expiry.h"
#include "keyspace/memory_limit.h"
#include "keyspace/server.h"
#include "route/strands.h"

struct keyspace {
    struct keys keys;
    struct expiry *expiry;
    struct server *server;
    char *address; /* NULL when there is to be no listener. */
};

static void on_commit(void *context)
{
    struct keyspace *keyspace = context;
    server_on_commit(keyspace->server);
}

struct keyspace *keyspace_create(struct event_base *loop, struct store *store,
                                 struct router *router, struct settings *settings,
                                 struct error *error)
{
    struct keyspace *keyspace = memory_zeroed(1, sizeof *keyspace);
    struct keys *keys = &keyspace->keys;
    keyspace->expiry = expiry_create(loop, keys, error);
    if (!keyspace->expiry) {
        free(keyspace);
        return NULL;
    }
    keys->store = store;
    keys->router = router;
    keys->timers = timers_create(strand_of_key);
    keys->journal = journal_create(store, keys->timers, on_commit, keyspace);
    notify_parse_flags(BYTES(NOTIFY_DEFAULT_FLAGS), &keys->notify_flags);
    keyspace->server = server_create(loop, keys, keyspace->expiry);
    if (settings->keyspace.enabled)
        keyspace->address = memory_copy_text(settings->keyspace.listen);
    keyspace_configure(keyspace, settings);
    return keyspace;
}

bool keyspace_start(struct keyspace *keyspace, struct error *error)
{
    if (keyspace->address && !server_listen(keyspace->server, keyspace->address, error))
        return false;
    expiry_start(keyspace->expiry);
    return true;
}

void keyspace_configure(struct keyspace *keyspace, struct settings *settings)
{
    size_t max_bytes = (size_t)settings->keyspace.max_memory_bytes;
    size_t limit_bytes = memory_limit_bytes("");
    keyspace->keys.max_memory_bytes = max_bytes ? max_bytes : limit_bytes / 4 * 3;
    keyspace->server->allocatable_bytes = memory_limit_allocatable_bytes(limit_bytes);
    server_set_password(keyspace->server, settings->keyspace.password);
}

void keyspace_stop(struct keyspace *keyspace)
{
    server_stop(keyspace->server);
    expiry_stop(keyspace->expiry);
}

void keyspace_destroy(struct keyspace *keyspace)
{
    if (!keyspace)
        return;
    server_destroy(keyspace->server);
    expiry_destroy(keyspace->expiry);
    journal_destroy(keyspace->keys.journal);
    timers_destroy(keyspace->keys.timers);
    buffer_free(&keyspace->keys.channel);
    free(keyspace->address);
    free(keyspace);
}

const struct timers *keyspace_timers(const struct keyspace *keyspace)
{
    return keyspace->keys.timers;
}

void keyspace_status(const struct keyspace *keyspace, struct keyspace_status *status)
{
    *status = (struct keyspace_status){
        .clients = keyspace->server->client_count,
        .commands = keyspace->server->commands_run,
        .expired = keyspace->keys.expired,
        .refused_writes = keyspace->server->refused_writes,
        .memory_bytes = timers_memory_bytes(keyspace->keys.timers),
        .max_memory_bytes = keyspace->keys.max_memory_bytes,
    };
}
