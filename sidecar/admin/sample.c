#include "admin/sample.h"

#include "base/clock.h"

struct event_fields sample_event(const char *type, int db, struct bytes key, struct bytes value)
{
    struct bytes name = bytes_of(type ? type : EVENT_EXPIRED);
    int64_t now_ms = clock_wall_ms();
    return (struct event_fields){
        .id = event_id_random(),
        .type = name,
        .time_ms = now_ms,
        .deadline_ms = event_type_is_expiry(name) ? now_ms : EVENT_NO_DEADLINE,
        .gap_from_ms = now_ms,
        .db = db,
        .key = key,
        .value = value.data ? value : BYTES(""),
        .presumed = bytes_equal(name, BYTES(EVENT_PRESUMED_EXPIRED)) ? PRESUMED_GAP : PRESUMED_NOT,
    };
}
