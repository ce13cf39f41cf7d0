/* The packed form is described in docs/disk-format.md. A new field goes at the end, behind a new
 * flag: readers ignore the flags that they do not know and the bytes that follow the value. */
#include "event/key_event.h"

#include <assert.h>
#include <limits.h>
#include <stdlib.h>

#include "base/memory.h"

/* Stored: never renumber. An expiry in the embedded keyspace needs the first byte only. */
enum {
    FLAG_DEADLINE_IS_TIME = 1 << 0,
    FLAG_HAS_DEADLINE = 1 << 1,
    FLAG_HAS_SOURCE = 1 << 2,
    FLAG_HAS_TYPE = 1 << 3,
    FLAG_HAS_PREFIX = 1 << 4,
    FLAG_VALUE_MISSING = 1 << 5,
    FLAG_VALUE_UNCONFIRMED = 1 << 6,
    FLAG_PRESUMED = 1 << 7,
    FLAG_HAS_GAP = 1 << 8,
    FLAG_TEST = 1 << 9,
};

enum { NUMBERS_MAX_BYTES = 16 * PACK_NUMBER_MAX_BYTES };

struct key_event {
    uint32_t references;
    uint32_t size;
    char packed[];
};

static unsigned flags_of(const struct event_fields *fields)
{
    bool deadline_is_time = fields->deadline_ms == fields->time_ms;
    bool has_deadline = !deadline_is_time && fields->deadline_ms != EVENT_NO_DEADLINE;
    return (deadline_is_time ? FLAG_DEADLINE_IS_TIME : 0) | (has_deadline ? FLAG_HAS_DEADLINE : 0) |
           (bytes_equal(fields->source, BYTES(SETTINGS_KEYSPACE_SOURCE)) ? 0 : FLAG_HAS_SOURCE) |
           (bytes_equal(fields->type, BYTES(EVENT_EXPIRED)) ? 0 : FLAG_HAS_TYPE) |
           (fields->prefix_bytes ? FLAG_HAS_PREFIX : 0) |
           (fields->value_missing ? FLAG_VALUE_MISSING : 0) |
           (fields->value_unconfirmed ? FLAG_VALUE_UNCONFIRMED : 0) |
           (fields->presumed ? FLAG_PRESUMED : 0) | (fields->gap_from_ms ? FLAG_HAS_GAP : 0) |
           (fields->test ? FLAG_TEST : 0);
}

/* All that has a bounded size. The strings follow, so that they are copied only once. */
static void pack_numbers(struct buffer *out, const struct event_fields *fields, unsigned flags)
{
    pack_number(out, flags);
    event_id_pack(out, fields->id);
    pack_number(out, (uint64_t)fields->time_ms);
    pack_number(out, (uint64_t)fields->db);
    if (flags & FLAG_HAS_DEADLINE)
        pack_number(out, (uint64_t)fields->deadline_ms);
    if (flags & FLAG_HAS_PREFIX)
        pack_number(out, fields->prefix_bytes);
    if (flags & FLAG_VALUE_MISSING)
        pack_number(out, fields->value_missing);
    if (flags & FLAG_PRESUMED)
        pack_number(out, fields->presumed);
    if (flags & FLAG_HAS_GAP)
        pack_number(out, (uint64_t)fields->gap_from_ms);
}

static struct key_event *allocate(size_t size)
{
    assert(size <= UINT32_MAX);
    struct key_event *event = memory_allocate(sizeof *event + size);
    *event = (struct key_event){.references = 1, .size = (uint32_t)size};
    return event;
}

struct key_event *key_event_create(const struct event_fields *fields)
{
    unsigned flags = flags_of(fields);
    struct bytes strings[5];
    size_t count = 0;
    if (flags & FLAG_HAS_SOURCE)
        strings[count++] = fields->source;
    if (flags & FLAG_HAS_TYPE)
        strings[count++] = fields->type;
    strings[count++] = fields->route;
    strings[count++] = fields->key;
    strings[count++] = flags & FLAG_VALUE_MISSING ? BYTES("") : fields->value;

    char room[NUMBERS_MAX_BYTES]; /* Enough that the buffer never grows. */
    struct buffer numbers = {.data = room, .capacity = sizeof room};
    pack_numbers(&numbers, fields, flags);
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        pack_number(&numbers, strings[i].size);
        size += strings[i].size;
    }

    struct key_event *event = allocate(numbers.size + size);
    char *next = mempcpy(event->packed, numbers.data, numbers.size);
    for (size_t i = 0; i < count; i++) {
        if (strings[i].size > 0)
            next = mempcpy(next, strings[i].data, strings[i].size);
    }
    return event;
}

static uint64_t unpack_up_to(struct unpacker *in, bool present, uint64_t limit)
{
    uint64_t number = present ? unpack_number(in) : 0;
    in->failed |= number > limit;
    return number > limit ? 0 : number;
}

static void unpack_strings(struct unpacker *in, uint64_t flags, struct event_fields *fields)
{
    struct bytes *strings[5];
    size_t count = 0;
    fields->source = BYTES(SETTINGS_KEYSPACE_SOURCE);
    fields->type = BYTES(EVENT_EXPIRED);
    if (flags & FLAG_HAS_SOURCE)
        strings[count++] = &fields->source;
    if (flags & FLAG_HAS_TYPE)
        strings[count++] = &fields->type;
    strings[count++] = &fields->route;
    strings[count++] = &fields->key;
    strings[count++] = &fields->value;

    for (size_t i = 0; i < count; i++)
        strings[i]->size = unpack_number(in);
    for (size_t i = 0; i < count; i++) {
        if (strings[i]->size > in->rest.size) {
            in->failed = true;
            strings[i]->size = 0;
        }
        strings[i]->data = in->rest.data;
        in->rest = bytes_after(in->rest, strings[i]->size);
    }
}

bool key_event_read_packed(struct bytes packed, struct event_fields *fields)
{
    struct unpacker in = {.rest = packed};
    uint64_t flags = unpack_number(&in);
    fields->id = event_id_unpack(&in);
    fields->time_ms = (int64_t)unpack_number(&in);
    fields->db = (int)unpack_up_to(&in, true, INT_MAX);
    fields->deadline_ms = flags & FLAG_HAS_DEADLINE       ? (int64_t)unpack_number(&in)
                          : flags & FLAG_DEADLINE_IS_TIME ? fields->time_ms
                                                          : EVENT_NO_DEADLINE;
    fields->prefix_bytes = unpack_up_to(&in, flags & FLAG_HAS_PREFIX, UINT32_MAX);
    fields->value_missing = unpack_up_to(&in, flags & FLAG_VALUE_MISSING, VALUE_NOT_WANTED);
    fields->presumed = unpack_up_to(&in, flags & FLAG_PRESUMED, PRESUMED_GAP);
    fields->gap_from_ms = (int64_t)unpack_up_to(&in, flags & FLAG_HAS_GAP, UINT64_MAX);
    fields->value_unconfirmed = flags & FLAG_VALUE_UNCONFIRMED;
    fields->test = flags & FLAG_TEST;
    unpack_strings(&in, flags, fields);
    return !in.failed;
}

void key_event_read(const struct key_event *event, struct event_fields *fields)
{
    bool well_formed = key_event_read_packed(key_event_packed(event), fields);
    assert(well_formed);
}

struct key_event *key_event_unpack(struct bytes packed)
{
    struct event_fields fields;
    if (packed.size > UINT32_MAX || !key_event_read_packed(packed, &fields))
        return NULL;
    struct key_event *event = allocate(packed.size);
    memcpy(event->packed, packed.data, packed.size);
    return event;
}

struct key_event *key_event_retain(struct key_event *event)
{
    event->references++;
    return event;
}

void key_event_release(struct key_event *event)
{
    if (event && --event->references == 0)
        free(event);
}

struct bytes key_event_packed(const struct key_event *event)
{
    return (struct bytes){event->packed, event->size};
}
