#include "watch/fired.h"

#include "timers/timers.h"

enum { MAX_KEYS = 65536, MAX_BYTES = 8 * 1024 * 1024, KEPT_MS = 60 * 1000, SLICE_KEYS = 512 };

void fired_add(struct timers *fired, struct db_key key, const struct firing *firing, int64_t now_ms)
{
    while (timers_total_keys(fired) >= MAX_KEYS || timers_payload_bytes(fired) > MAX_BYTES)
        timers_remove(fired, timers_first(fired, ALL_STRANDS));
    timers_put(fired, &(struct timer){
                          .db = key.db,
                          .key = key.key,
                          .value = {(const char *)firing, sizeof *firing},
                          .deadline_ms = now_ms + KEPT_MS,
                      });
}

bool fired_find(const struct timers *fired, struct db_key key, struct firing *firing)
{
    timer_handle handle = timers_find(fired, key.db, key.key);
    if (!handle)
        return false;
    struct timer timer;
    timers_read(fired, handle, &timer);
    memcpy(firing, timer.value.data, sizeof *firing);
    return true;
}

void fired_remove(struct timers *fired, struct db_key key)
{
    timer_handle handle = timers_find(fired, key.db, key.key);
    if (handle)
        timers_remove(fired, handle);
}

bool fired_age(struct timers *fired, int64_t now_ms)
{
    for (int i = 0; i < SLICE_KEYS; i++) {
        timer_handle oldest = timers_first(fired, ALL_STRANDS);
        if (!oldest)
            return false;
        struct timer timer;
        timers_read(fired, oldest, &timer);
        if (timer.deadline_ms > now_ms)
            return false;
        timers_remove(fired, oldest);
    }
    return true;
}
