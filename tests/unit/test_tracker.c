/* The tracker against a small model of Redis. Commands, reads, notifications and time all move in
 * separate steps, so that a test can put them in any order. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>

#include "base/memory.h"
#include "watch/tracker.h"

enum { KEYS = 3, RING = 4096, MAX_IDS = 1 << 16 };

struct redis_key {
    bool exists;
    int64_t deadline_ms;
    int value;
};

/* A read on its way there, or a reading or a notification on its way back. */
struct message {
    int key;
    enum effect effect; /* EFFECT_NONE for a reading. */
    struct redis_key truth;
    struct reading reading;
    bool with_value;
};

struct ring {
    struct message items[RING];
    size_t first;
    size_t end;
};

struct world {
    struct tracker *tracker;
    struct speaker speaker;
    int64_t now_ms;
    bool connected;
    bool active;
    struct redis_key keys[KEYS];
    int last_value;
    struct ring queued;
    struct ring sent;
    struct ring stream;

    const struct message *in_hand;
    uint64_t records;
    bool stored[KEYS];
    bool id_used[MAX_IDS];
    int expiries_heard;
    int expired;
    int presumed;
    int held;
    int cancels;
    struct event_fields last;
    const char *last_hold;
    enum history_kind last_cancel;
};

static void push(struct ring *ring, struct message message)
{
    assert_true(ring->end - ring->first < RING);
    ring->items[ring->end++ % RING] = message;
}

static bool pop(struct ring *ring, struct message *message)
{
    if (ring->first == ring->end)
        return false;
    *message = ring->items[ring->first++ % RING];
    return true;
}

static struct db_key name_of(int key)
{
    return (struct db_key){0, {&"abc"[key], 1}};
}

static int number_of(struct bytes key)
{
    return key.data[0] - 'a';
}

static bool is_active(void *world, struct bytes key)
{
    (void)key;
    return ((struct world *)world)->active;
}

static enum interest interest(void *world, struct db_key key)
{
    (void)world;
    (void)key;
    return INTEREST_VALUE;
}

static void queue_read(void *world, struct db_key key, enum read_urgency urgency)
{
    push(&((struct world *)world)->queued,
         (struct message){.key = number_of(key.key),
                          .reading.after_checkup = urgency == READ_AFTER_CHECKUP});
}

static struct event_id next_id(void *world)
{
    return (struct event_id){1, ((struct world *)world)->records + 1};
}

static uint64_t save(void *context, const struct tracked_key *tracked, bool same_value)
{
    struct world *world = context;
    assert_true(!same_value || world->stored[number_of(tracked->key)]);
    world->stored[number_of(tracked->key)] = true;
    return ++world->records;
}

static void forget(void *context, const struct tracked_key *tracked)
{
    struct world *world = context;
    assert_true(world->stored[number_of(tracked->key)]);
    world->stored[number_of(tracked->key)] = false;
}

static void check_real_expiry(const struct world *world, const struct event_fields *fields)
{
    assert_int_equal(world->in_hand->effect, EFFECT_EXPIRED);
    const struct redis_key *truth = &world->in_hand->truth;
    if (fields->value_missing || fields->value_unconfirmed)
        return;
    assert_memory_equal(fields->value.data, &truth->value, sizeof truth->value);
    assert_true(fields->deadline_ms == EVENT_NO_DEADLINE ||
                fields->deadline_ms == truth->deadline_ms);
}

static void fire(void *context, struct event_fields *fields, uint64_t saved_in,
                 const struct hold *hold)
{
    struct world *world = context;
    assert_true(saved_in <= world->records);
    assert_true(fields->id.sequence < MAX_IDS && !world->id_used[fields->id.sequence]);
    world->id_used[fields->id.sequence] = fields->id.sequence != 0;
    world->last = *fields;
    world->last_hold = hold ? hold->reason : NULL;
    if (hold) {
        world->held++;
    } else if (fields->presumed) {
        assert_true(fields->deadline_ms >= 0 && fields->deadline_ms < world->now_ms);
        assert_true(fields->presumed == PRESUMED_EVICTED || fields->value_missing ||
                    fields->value_unconfirmed);
        world->presumed++;
    } else {
        check_real_expiry(world, fields);
        world->expired++;
    }
}

static void cancelled(void *context, const struct tracked_key *tracked, enum history_kind kind,
                      const char *detail)
{
    (void)tracked;
    (void)detail;
    struct world *world = context;
    world->cancels++;
    world->last_cancel = kind;
}

/* Redis' side. */

static void notify(struct world *world, int key, enum effect effect)
{
    if (world->connected)
        push(&world->stream,
             (struct message){.key = key, .effect = effect, .truth = world->keys[key]});
}

static bool look_up(struct world *world, int key)
{
    struct redis_key *found = &world->keys[key];
    if (found->exists && found->deadline_ms >= 0 && found->deadline_ms < world->now_ms) {
        notify(world, key, EFFECT_EXPIRED);
        found->exists = false;
    }
    return found->exists;
}

static void change(struct world *world, int key, enum effect effect, int64_t ttl_ms)
{
    struct redis_key *changed = &world->keys[key];
    if (!look_up(world, key) && effect != EFFECT_OVERWRITTEN && effect != EFFECT_ARRIVED)
        return;
    if (!effect_keeps_value(effect))
        changed->value = ++world->last_value;
    if (effect == EFFECT_OVERWRITTEN || effect == EFFECT_PERSISTED)
        changed->deadline_ms = EVENT_NO_DEADLINE;
    if (effect == EFFECT_RESCHEDULED || effect == EFFECT_ARRIVED)
        changed->deadline_ms = world->now_ms + ttl_ms;
    changed->exists = !effect_removes(effect);
    notify(world, key, effect);
}

static void set(struct world *world, int key, int64_t ttl_ms)
{
    change(world, key, EFFECT_OVERWRITTEN, 0);
    change(world, key, EFFECT_RESCHEDULED, ttl_ms);
}

static bool run_read(struct world *world)
{
    struct message read;
    if (!pop(&world->sent, &read))
        return false;
    read.reading.exists = look_up(world, read.key);
    read.truth = world->keys[read.key];
    read.reading.time_ms = world->now_ms;
    read.reading.deadline_ms = read.reading.exists ? read.truth.deadline_ms : EVENT_NO_DEADLINE;
    read.reading.value_missing = read.with_value ? VALUE_PRESENT : VALUE_UNSEEN;
    push(&world->stream, read);
    return true;
}

/* knell's side. */

static bool send_read(struct world *world)
{
    struct message read;
    if (!world->connected || !pop(&world->queued, &read))
        return false;
    enum interest wanted = tracker_begin_read(world->tracker, &world->speaker, name_of(read.key));
    read.with_value = wanted == INTEREST_VALUE;
    read.reading.epoch = tracker_epoch(world->tracker);
    if (wanted)
        push(&world->sent, read);
    return true;
}

static bool receive(struct world *world)
{
    struct message message;
    if (!pop(&world->stream, &message))
        return false;
    world->in_hand = &message;
    world->expiries_heard += message.effect == EFFECT_EXPIRED;
    message.reading.value = (struct bytes){(char *)&message.truth.value, sizeof(int)};
    struct db_key key = name_of(message.key);
    if (message.effect)
        tracker_hear(world->tracker, &world->speaker, key, message.effect, world->now_ms);
    else
        tracker_end_read(world->tracker, &world->speaker, key, &message.reading, world->now_ms);
    world->in_hand = NULL;
    return true;
}

static void review(struct world *world)
{
    struct tracker_walk walk = {0};
    while (tracker_review(world->tracker, &walk, world->now_ms))
        continue;
}

static void settle(struct world *world)
{
    do
        tracker_touch_due(world->tracker, ALL_STRANDS, world->now_ms);
    while (send_read(world) || run_read(world) || receive(world));
}

static void pass_time(struct world *world, int64_t duration_ms)
{
    world->now_ms += duration_ms;
    settle(world);
}

static void doubt(struct world *world, unsigned kinds)
{
    struct slot_set all = slot_set_full();
    tracker_doubt(world->tracker, &all, kinds);
}

static void cut(struct world *world)
{
    world->connected = false;
    struct message lost;
    while (pop(&world->stream, &lost) || pop(&world->sent, &lost)) {
        if (!lost.effect &&
            tracker_end_read(world->tracker, &world->speaker, name_of(lost.key), NULL, 0))
            push(&world->queued, lost);
    }
    doubt(world, DOUBT_GAP);
}

static void reconnect(struct world *world, unsigned doubts)
{
    world->connected = true;
    doubt(world, DOUBT_GAP | doubts);
    review(world);
    for (int key = 0; key < KEYS; key++) {
        if (look_up(world, key))
            tracker_discover(world->tracker, name_of(key));
    }
}

static int create_world(void **state)
{
    static const struct tracker_calls calls = {is_active, interest, queue_read, next_id,
                                               save,      forget,   fire,       cancelled};
    struct world *world = memory_zeroed(1, sizeof *world);
    world->tracker = tracker_create(&calls, world);
    world->speaker = (struct speaker){.number = 1, .server = 1};
    world->now_ms = 1000;
    world->connected = world->active = true;
    *state = world;
    return 0;
}

/* Starts with the key `a`, tracked and due at 1100. */
static int create_tracking_world(void **state)
{
    create_world(state);
    set(*state, 0, 100);
    settle(*state);
    return 0;
}

static int destroy_world(void **state)
{
    tracker_destroy(((struct world *)*state)->tracker);
    free(*state);
    return 0;
}

static void assert_outcomes(const struct world *world, int expired, int presumed, int held)
{
    assert_int_equal(world->expired, expired);
    assert_int_equal(world->presumed, presumed);
    assert_int_equal(world->held, held);
}

static void a_key_is_touched_only_once_its_deadline_has_passed(void **state)
{
    struct world *world = *state;
    assert_int_equal(tracker_touch_due(world->tracker, ALL_STRANDS, 1100), 1101);
    assert_false(send_read(world));
    pass_time(world, 101);
    assert_outcomes(world, 1, 0, 0);
    assert_int_equal(world->last.value_missing, VALUE_PRESENT);
    assert_int_equal(world->last.time_ms, 1100);
}

static void a_new_deadline_keeps_the_id_and_checks_the_value(void **state)
{
    struct world *world = *state;
    change(world, 0, EFFECT_RESCHEDULED, 500);
    receive(world);
    assert_int_equal(tracker_begin_read(world->tracker, &world->speaker, name_of(0)),
                     INTEREST_VALUE);
    tracker_end_read(world->tracker, &world->speaker, name_of(0), NULL, 0);
    pass_time(world, 200);
    pass_time(world, 301);
    assert_outcomes(world, 1, 0, 0);
    assert_int_equal(world->last.id.sequence, 1);
}

static void a_value_that_was_never_read_back_is_missing(void **state)
{
    struct world *world = *state;
    change(world, 0, EFFECT_EDITED, 0);
    pass_time(world, 101);
    assert_int_equal(world->last.value_missing, VALUE_CHANGED);
    assert_int_equal(world->last.deadline_ms, 1100);
}

static void a_read_of_the_next_life_does_not_reach_the_last_ones_event(void **state)
{
    struct world *world = *state;
    world->now_ms += 101;
    tracker_touch_due(world->tracker, ALL_STRANDS, world->now_ms);
    send_read(world);
    set(world, 0, 100);
    settle(world);
    assert_int_equal(world->last.deadline_ms, 1100);
    pass_time(world, 101);
    assert_outcomes(world, 2, 0, 0);
    assert_int_equal(world->last.value_missing, VALUE_PRESENT);
}

static void del_cancels_only_once_a_master_confirms_it(void **state)
{
    struct world *world = *state;
    notify(world, 0, EFFECT_DELETED); /* As a migration does. */
    settle(world);
    assert_int_equal(tracker_count(world->tracker), 1);
    change(world, 0, EFFECT_DELETED, 0);
    pass_time(world, 500);
    assert_outcomes(world, 0, 0, 0);
    assert_int_equal(world->cancels, 1);
    assert_int_equal(world->last_cancel, HISTORY_DELETED);
}

static void del_from_a_server_that_is_then_replaced_proves_nothing(void **state)
{
    struct world *world = *state;
    change(world, 0, EFFECT_DELETED, 0);
    receive(world);
    cut(world);
    reconnect(world, DOUBT_LOSS);
    pass_time(world, 101);
    assert_outcomes(world, 0, 1, 0);
}

static void a_reading_that_another_master_overtook_is_asked_for_again(void **state)
{
    struct world *world = *state;
    change(world, 0, EFFECT_EDITED, 0);
    receive(world);
    send_read(world);
    run_read(world);
    world->keys[0].value = ++world->last_value;
    tracker_hear(world->tracker, &(struct speaker){.number = 2}, name_of(0), EFFECT_EDITED, 1000);
    settle(world);
    pass_time(world, 101);
    assert_int_equal(world->last.value_missing, VALUE_PRESENT);
    assert_outcomes(world, 1, 0, 0);
}

static void what_a_vanished_key_becomes_depends_on_the_evidence(void **state)
{
    (void)state;
    const struct {
        unsigned doubts;
        int gap_ms;
        bool deaf;
        int presumed;
        const char *hold;
    } cases[] = {
        {0, 100, false, 0, NULL},
        {0, 101, false, 1, NULL},
        {DOUBT_LOSS, 10, false, 1, NULL},
        {DOUBT_LOSS, 10, true, 0, "presumed"},
        {DOUBT_FLUSH_ALL, 10, false, 0, "flushed"},
        {DOUBT_FLUSH_ONE | DOUBT_LOSS, 500, false, 0, "flushed"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct world *world;
        create_tracking_world((void **)&world);
        cut(world);
        world->keys[0].exists = false;
        world->now_ms += cases[i].gap_ms;
        world->speaker.deaf = cases[i].deaf;
        reconnect(world, cases[i].doubts);
        settle(world);
        pass_time(world, 500);
        assert_outcomes(world, 0, cases[i].presumed, cases[i].hold != NULL);
        assert_true(bytes_equal(bytes_of(world->last_hold), bytes_of(cases[i].hold)));
        assert_int_equal(tracker_count(world->tracker), 0);
        destroy_world((void **)&world);
    }
}

static void a_key_seen_again_after_a_gap_gets_a_new_id_with_a_new_deadline(void **state)
{
    struct world *world = *state;
    cut(world);
    set(world, 0, 300);
    reconnect(world, 0);
    settle(world);
    pass_time(world, 301);
    assert_outcomes(world, 1, 0, 0);
    assert_int_equal(world->last.id.sequence, 2);
}

static void a_value_that_may_have_expired_in_a_gap_is_held(void **state)
{
    struct world *world = *state;
    cut(world);
    world->now_ms += 101;
    set(world, 0, 100);
    reconnect(world, 0);
    settle(world);
    assert_outcomes(world, 0, 0, 1);
    assert_int_equal(world->last.deadline_ms, 1100);
    pass_time(world, 101);
    assert_outcomes(world, 1, 0, 1);
    assert_int_equal(world->last.value_missing, VALUE_PRESENT);
}

static void hear_foreign_write(struct world *world)
{
    struct speaker target = {.number = 2, .foreign = true};
    tracker_hear(world->tracker, &target, name_of(0), EFFECT_OVERWRITTEN, world->now_ms);
    tracker_hear(world->tracker, &target, name_of(0), EFFECT_RESCHEDULED, world->now_ms);
}

static void a_copy_on_a_slots_next_master_is_no_change(void **state)
{
    struct world *world = *state;
    hear_foreign_write(world);
    pass_time(world, 101);
    assert_int_equal(world->last.value_missing, VALUE_PRESENT);
    assert_int_equal(world->last.deadline_ms, 1100);
}

static void a_write_on_a_master_that_turns_out_to_own_the_slot_is_a_change(void **state)
{
    struct world *world = *state;
    hear_foreign_write(world);
    doubt(world, DOUBT_LOSS);
    pass_time(world, 101);
    assert_int_equal(world->last.value_missing, VALUE_CHANGED);
}

static void a_copy_does_not_hide_the_owners_write(void **state)
{
    struct world *world = *state;
    change(world, 0, EFFECT_EDITED, 0);
    receive(world);
    hear_foreign_write(world);
    pass_time(world, 101);
    assert_int_equal(world->last.value_missing, VALUE_CHANGED);
}

static void a_key_that_expires_just_after_it_migrated_keeps_its_value(void **state)
{
    struct world *world = *state;
    tracker_hear(world->tracker, &world->speaker, name_of(0), EFFECT_DELETED, world->now_ms);
    tracker_hear(world->tracker, &(struct speaker){.number = 2, .foreign = true}, name_of(0),
                 EFFECT_RESTORED, world->now_ms);
    pass_time(world, 101);
    assert_outcomes(world, 1, 0, 0);
    assert_int_equal(world->last.value_missing, VALUE_PRESENT);
    assert_true(world->last.value_unconfirmed);
}

static void a_key_seen_gone_fires_although_it_is_set_again_at_once(void **state)
{
    struct world *world = *state;
    cut(world);
    world->now_ms += 101;
    assert_false(look_up(world, 0));
    reconnect(world, 0);
    tracker_touch_due(world->tracker, ALL_STRANDS, world->now_ms);
    assert_true(send_read(world) && run_read(world) && receive(world));
    set(world, 0, 100);
    settle(world);
    assert_outcomes(world, 0, 1, 0);
    pass_time(world, 101);
    assert_outcomes(world, 1, 1, 0);
}

static void an_expiry_that_a_new_server_repeats_is_dropped(void **state)
{
    struct world *world = *state;
    pass_time(world, 101);
    cut(world);
    world->speaker.server++;
    world->keys[0].exists = true;
    reconnect(world, DOUBT_LOSS);
    settle(world);
    assert_int_equal(world->expiries_heard, 2);
    assert_outcomes(world, 1, 0, 0);
}

static void a_full_store_takes_no_new_key_and_catches_up_later(void **state)
{
    struct world *world = *state;
    tracker_set_full(world->tracker, true);
    set(world, 1, 200);
    change(world, 0, EFFECT_EDITED, 0);
    settle(world);
    assert_int_equal(world->records, 1);
    tracker_set_full(world->tracker, false);
    reconnect(world, 0);
    settle(world);
    assert_int_equal(world->records, 3);
    pass_time(world, 201);
    assert_outcomes(world, 2, 0, 0);
}

static void an_inactive_key_waits_for_a_review(void **state)
{
    struct world *world = *state;
    world->active = false;
    pass_time(world, 500);
    assert_true(world->keys[0].exists);
    world->active = true;
    review(world);
    settle(world);
    assert_outcomes(world, 1, 0, 0);
}

static void take_random_step(struct world *world, unsigned *seed, bool faults)
{
    static const enum effect commands[] = {
        EFFECT_EDITED,    EFFECT_OVERWRITTEN, EFFECT_ARRIVED, EFFECT_RESCHEDULED,
        EFFECT_PERSISTED, EFFECT_DELETED,     EFFECT_LEFT,    EFFECT_EVICTED,
    };
    int key = rand_r(seed) % KEYS;
    int ttl_ms = rand_r(seed) % 8;
    int step = rand_r(seed) % 200;
    if (step < 10)
        set(world, key, ttl_ms);
    else if (step < 20)
        change(world, key, commands[(size_t)rand_r(seed) % (ARRAY_COUNT(commands) - !faults)],
               ttl_ms);
    else if (step < 25)
        look_up(world, key);
    else if (step < 45)
        world->now_ms++;
    else if (step < 65)
        tracker_touch_due(world->tracker, ALL_STRANDS, world->now_ms);
    else if (step < 95)
        send_read(world);
    else if (step < 125)
        run_read(world);
    else if (step < 197)
        receive(world);
    else if (!world->connected)
        reconnect(world, ttl_ms % 2 ? DOUBT_LOSS : 0);
    else if (faults && step == 199)
        cut(world);
}

static void run_at_random(struct world *world, bool faults)
{
    unsigned seed = 1;
    for (int i = 0; i < 300000; i++)
        take_random_step(world, &seed, faults);
    if (!world->connected)
        reconnect(world, 0);
    settle(world);
    pass_time(world, 100);
    assert_true(world->expired > 1000);
    assert_int_equal(world->expired, world->expiries_heard);
    assert_int_equal(timers_total_keys(tracker_timers(world->tracker)), 0);
    for (int key = 0; key < KEYS; key++) {
        assert_false(world->stored[key]);
        assert_false(world->keys[key].exists && world->keys[key].deadline_ms >= 0);
    }
}

static void in_any_order_every_expiry_fires_once_and_nothing_else_does(void **state)
{
    struct world *world = *state;
    run_at_random(world, false);
    assert_int_equal(world->presumed + world->held, 0);
}

static void in_any_order_with_cuts_and_evictions_nothing_is_early_or_stale(void **state)
{
    struct world *world = *state;
    run_at_random(world, true);
    assert_true(world->presumed > 100);
}

#define TRACKING(test) cmocka_unit_test_setup_teardown(test, create_tracking_world, destroy_world)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TRACKING(a_key_is_touched_only_once_its_deadline_has_passed),
        TRACKING(a_new_deadline_keeps_the_id_and_checks_the_value),
        TRACKING(a_value_that_was_never_read_back_is_missing),
        TRACKING(a_read_of_the_next_life_does_not_reach_the_last_ones_event),
        TRACKING(del_cancels_only_once_a_master_confirms_it),
        TRACKING(del_from_a_server_that_is_then_replaced_proves_nothing),
        TRACKING(a_reading_that_another_master_overtook_is_asked_for_again),
        cmocka_unit_test(what_a_vanished_key_becomes_depends_on_the_evidence),
        TRACKING(a_key_seen_again_after_a_gap_gets_a_new_id_with_a_new_deadline),
        TRACKING(a_value_that_may_have_expired_in_a_gap_is_held),
        TRACKING(a_copy_on_a_slots_next_master_is_no_change),
        TRACKING(a_write_on_a_master_that_turns_out_to_own_the_slot_is_a_change),
        TRACKING(a_copy_does_not_hide_the_owners_write),
        TRACKING(a_key_that_expires_just_after_it_migrated_keeps_its_value),
        TRACKING(a_key_seen_gone_fires_although_it_is_set_again_at_once),
        TRACKING(an_expiry_that_a_new_server_repeats_is_dropped),
        TRACKING(a_full_store_takes_no_new_key_and_catches_up_later),
        TRACKING(an_inactive_key_waits_for_a_review),
        TRACKING(in_any_order_every_expiry_fires_once_and_nothing_else_does),
        TRACKING(in_any_order_with_cuts_and_evictions_nothing_is_early_or_stale),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
