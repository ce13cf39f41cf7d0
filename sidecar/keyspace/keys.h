/* keys: the operations that commands are made of. Each keeps memory, journal, history and watchers
 * in step, and notes which write its result reveals. Loop thread only. */
#ifndef KNELL_KEYSPACE_KEYS_H
#define KNELL_KEYSPACE_KEYS_H
#include "keyspace/journal.h"
#include "keyspace/notify.h"
#include "keyspace/pubsub.h"
#include "keyspace/watched.h"
#include "store/history.h"

struct keys {
    struct store *store;
    struct router *router;
    struct timers *timers;
    struct journal *journal;
    struct watched watched;
    struct pubsub pubsub;
    unsigned notify_flags;
    bool forwards;         /* Some route wants more than expiries. */
    struct buffer channel; /* Scratch. */
    size_t max_memory_bytes;

    /* Of the command that runs. The wall clock stands still for it, and for a whole transaction. */
    int64_t now_ms;
    uint64_t reveals; /* Its reply waits until the record with this number is durable. */

    uint64_t expired;
    uint64_t hits;
    uint64_t misses;
};

/* What a look-up found. It stays valid while other keys change, and follows the changes that are
 * made through it. */
struct key {
    timer_handle handle; /* 0 when absent; the value is then empty, with no deadline. */
    struct timer timer;
    struct bytes name; /* The caller's bytes. */
    /* A due key of this name that cannot fire while the store is spent. It counts as absent. */
    timer_handle overdue;
};

static inline bool keys_is_due(const struct keys *keys, int64_t deadline_ms)
{
    return deadline_ms != TIMER_NO_DEADLINE && deadline_ms <= keys->now_ms;
}

/* Whether the key exists. One that is due fires first, so no command can cancel it. */
bool keys_find(struct keys *keys, int db, struct bytes name, struct key *key);
/* The same for a command that only reads, which counts as a hit or a miss. */
bool keys_read(struct keys *keys, int db, struct bytes name, struct key *key);
void keys_reveal_database(struct keys *keys, int db);

/* The caller notifies of these three, which have many names. */
void keys_put(struct keys *keys, struct key *key, struct bytes value, int64_t deadline_ms);
/* Creates the key if need be. The value may not grow past its limit. */
void keys_patch(struct keys *keys, struct key *key, size_t offset, struct bytes patch);
/* Puts source's value and deadline in the place of target. */
void keys_copy(struct keys *keys, const struct key *source, struct key *target);

/* Ends a write that gave the key a deadline: one that has passed fires now. */
void keys_announce_deadline(struct keys *keys, struct key *key);
void keys_set_deadline(struct keys *keys, struct key *key, int64_t deadline_ms);
/* False if it had no deadline. */
bool keys_persist(struct keys *keys, struct key *key);
void keys_delete(struct keys *keys, struct key *key);
/* To another name, or to another database. */
void keys_move(struct keys *keys, struct key *source, struct key *target);
/* No key may be due: see keys_fire_due. */
void keys_flush(struct keys *keys, int db);

/* Fires those strands' keys that are due at now_ms, in order, for one slice. True once none is
 * left. While the store is spent, they wait. */
bool keys_fire_due(struct keys *keys, strand_set among);
#endif
