#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "timers/timers.h"

enum { MODEL_KEYS = 30000, MODEL_DATABASES = 3, MAX_VALUE_BYTES = 9000, MAX_KEY_BYTES = 700 };

struct model_key {
    bool present;
    unsigned visits;
    size_t value_size; /* The value is this much of the noise, from value_start on. */
    size_t value_start;
    int64_t deadline_ms;
    uint64_t sequence;
};

struct model {
    struct timers *timers;
    unsigned seed;
    uint64_t sequence;
    struct model_key keys[MODEL_KEYS];
    char noise[2 * MAX_VALUE_BYTES];
    char key_text[MAX_KEY_BYTES];
    struct timer previous;
    size_t visited;
};

static size_t draw(struct model *model, size_t below)
{
    return (size_t)rand_r(&model->seed) % below;
}

static int db_of(size_t number)
{
    const int databases[MODEL_DATABASES] = {0, 15, TIMERS_DATABASES - 1};
    return databases[number % MODEL_DATABASES];
}

/* Each text is a key in every database; a few are too long for a small entry. */
static struct bytes key_of(struct model *model, size_t number)
{
    size_t name = number / MODEL_DATABASES;
    int width = name % 97 == 0 ? 505 + (int)(name % 12) : 1 + (int)(name % 30);
    int size = snprintf(model->key_text, sizeof model->key_text, "%-*zu.", width, name);
    return (struct bytes){model->key_text, (size_t)size};
}

static size_t number_of(const struct timer *timer)
{
    size_t number = strtoul(timer->key.data, NULL, 10) * MODEL_DATABASES;
    while (db_of(number) != timer->db)
        number++;
    return number;
}

static struct bytes value_of(const struct model *model, const struct model_key *key)
{
    return (struct bytes){model->noise + key->value_start, key->value_size};
}

static void check_timer(struct model *model, const struct timer *timer)
{
    const struct model_key *key = &model->keys[number_of(timer)];
    assert_true(key->present);
    assert_true(bytes_equal(timer->value, value_of(model, key)));
    assert_int_equal(timer->deadline_ms, key->deadline_ms);
    assert_int_equal(timer->sequence, key->sequence);
}

static size_t draw_size(struct model *model)
{
    return draw(model, draw(model, 50) == 0 ? MAX_VALUE_BYTES : 40);
}

static void draw_deadline(struct model *model, struct model_key *key)
{
    const int64_t special[] = {TIMER_NO_DEADLINE, 0, INT64_MAX, INT64_MAX - 1};
    size_t choice = draw(model, 16);
    key->deadline_ms = choice < ARRAY_COUNT(special) ? special[choice] : (int64_t)draw(model, 5000);
    key->sequence = ++model->sequence;
}

static void put(struct model *model, size_t number)
{
    struct model_key *key = &model->keys[number];
    key->present = true;
    key->value_size = draw_size(model);
    key->value_start = draw(model, MAX_VALUE_BYTES);
    draw_deadline(model, key);
    timers_put(model->timers,
               &(struct timer){db_of(number), key_of(model, number), value_of(model, key),
                               key->deadline_ms, key->sequence});
}

static void resize(struct model *model, struct model_key *key, timer_handle handle)
{
    size_t old_size = key->value_size;
    key->value_size = draw_size(model);
    char *value = timers_resize_value(model->timers, &handle, key->value_size);
    for (size_t i = old_size; i < key->value_size; i++) {
        assert_true(value[i] == 0);
        value[i] = model->noise[key->value_start + i];
    }
}

static void put_own_tail(struct model *model, struct model_key *key, struct timer *timer)
{
    size_t cut = draw(model, 3) % (key->value_size + 1);
    if (key->value_start + cut > MAX_VALUE_BYTES)
        return;
    key->value_start += cut;
    key->value_size -= cut;
    timer->value = bytes_after(timer->value, cut);
    timers_put(model->timers, timer);
}

static void change_a_key(struct model *model, size_t removals_in_10)
{
    size_t number = draw(model, MODEL_KEYS);
    struct model_key *key = &model->keys[number];
    timer_handle handle = timers_find(model->timers, db_of(number), key_of(model, number));
    assert_int_equal(handle != 0, key->present);
    bool removes = draw(model, 10) < removals_in_10;
    if (!handle) {
        if (!removes)
            put(model, number);
        return;
    }
    struct timer timer;
    timers_read(model->timers, handle, &timer);
    check_timer(model, &timer);
    size_t choice = draw(model, 4);
    if (removes) {
        timers_remove(model->timers, handle);
        key->present = false;
    } else if (choice == 0) {
        put(model, number);
    } else if (choice == 1) {
        resize(model, key, handle);
    } else if (choice == 2) {
        put_own_tail(model, key, &timer);
    } else {
        draw_deadline(model, key);
        timers_reschedule(model->timers, handle, key->deadline_ms, key->sequence);
    }
}

static void check_order(void *context, const struct timer *timer)
{
    struct model *model = context;
    check_timer(model, timer);
    assert_true(timer->deadline_ms >= model->previous.deadline_ms);
    if (timer->deadline_ms == model->previous.deadline_ms)
        assert_true(timer->sequence > model->previous.sequence);
    if (model->visited++ == 0)
        assert_int_equal(timers_first(model->timers, ALL_STRANDS),
                         timers_find(model->timers, timer->db, timer->key));
    model->previous = *timer;
}

static void check_all(struct model *model)
{
    size_t keys = 0;
    size_t deadlines = 0;
    size_t payload_bytes = 0;
    for (size_t number = 0; number < MODEL_KEYS; number++) {
        const struct model_key *key = &model->keys[number];
        keys += key->present;
        deadlines += key->present && key->deadline_ms != TIMER_NO_DEADLINE;
        payload_bytes += key->present ? key_of(model, number).size + key->value_size : 0;
    }
    assert_int_equal(timers_total_keys(model->timers), keys);
    assert_int_equal(timers_total_deadlines(model->timers), deadlines);
    assert_int_equal(timers_payload_bytes(model->timers), payload_bytes);
    model->previous = (struct timer){0};
    model->visited = 0;
    timers_visit_earliest(model->timers, SIZE_MAX, check_order, model);
    assert_int_equal(model->visited, deadlines);
}

static unsigned strand_of_name(struct bytes key)
{
    return key.size > 0 ? (uint8_t)key.data[0] * (uint8_t)key.data[key.size / 2] % TIMERS_STRANDS
                        : 0;
}

static int create_model(void **state)
{
    struct model *model = memory_zeroed(1, sizeof *model);
    model->timers = timers_create(strand_of_name);
    model->seed = 1;
    model->sequence = UINT32_MAX - 50000; /* Crosses 32 bits on the way. */
    for (size_t i = 0; i < sizeof model->noise; i++)
        model->noise[i] = (char)draw(model, 256);
    *state = model;
    return 0;
}

static int destroy_model(void **state)
{
    timers_destroy(((struct model *)*state)->timers);
    free(*state);
    return 0;
}

static void random_changes_agree_with_a_model(void **state)
{
    struct model *model = *state;
    for (size_t round = 0; round < 12; round++) {
        for (size_t step = 0; step < 40000; step++) {
            change_a_key(model, round % 4 < 2 ? 1 : 9);
            if (step % 500 == 0)
                timers_tidy(model->timers);
        }
        if (round % 4 == 1) {
            timers_flush(model->timers, db_of(round));
            for (size_t number = round % MODEL_DATABASES; number < MODEL_KEYS;
                 number += MODEL_DATABASES)
                model->keys[number].present = false;
        }
        check_all(model);
    }
}

static void count_visit(void *context, const struct timer *timer)
{
    struct model *model = context;
    check_timer(model, timer);
    model->keys[number_of(timer)].visits++;
}

static void a_scan_sees_each_lasting_key_once_through_growth_and_shrinking(void **state)
{
    enum { LASTING = 3000 };
    struct model *model = *state;
    for (size_t number = 0; number < LASTING; number++)
        put(model, number);
    uint64_t cursor = 0;
    size_t end = LASTING;
    size_t steps = 0;
    do {
        cursor = timers_scan(model->timers, 0, cursor, count_visit, model);
        bool grows = steps++ % 80 < 40;
        for (int i = 0; i < 600; i++) {
            if (grows) {
                put(model, end++);
                continue;
            }
            model->keys[--end].present = false;
            timers_remove(model->timers,
                          timers_find(model->timers, db_of(end), key_of(model, end)));
        }
        timers_tidy(model->timers);
    } while (cursor != 0);
    assert_true(steps > 80);
    for (size_t number = 0; number < LASTING; number += MODEL_DATABASES)
        assert_int_equal(model->keys[number].visits, 1);
}

static bool starts_with_7(void *context, struct bytes key)
{
    (void)context;
    return key.data[0] == '7';
}

static void a_search_visits_just_the_wanted_keys(void **state)
{
    struct model *model = *state;
    for (size_t number = 0; number < MODEL_KEYS; number++)
        put(model, number);
    uint64_t cursor = 0;
    while ((cursor = timers_search(model->timers, 0, cursor, starts_with_7, count_visit, model)))
        continue;
    for (size_t number = 0; number < MODEL_KEYS; number++)
        assert_int_equal(model->keys[number].visits,
                         db_of(number) == 0 && starts_with_7(NULL, key_of(model, number)));
}

static void keys_leave_in_order_of_deadline_then_sequence(void **state)
{
    struct model *model = *state;
    for (size_t number = 0; number < MODEL_KEYS; number++)
        put(model, number);
    size_t deadlines = timers_total_deadlines(model->timers);
    for (timer_handle handle; (handle = timers_first(model->timers, ALL_STRANDS));) {
        struct timer timer;
        timers_read(model->timers, handle, &timer);
        check_order(model, &timer);
        timers_remove(model->timers, handle);
    }
    assert_int_equal(model->visited, deadlines);
    assert_int_equal(timers_total_keys(model->timers), MODEL_KEYS - deadlines);
}

static void the_first_of_some_strands_is_found_past_the_others(void **state)
{
    struct model *model = *state;
    for (size_t number = 0; number < MODEL_KEYS; number++)
        put(model, number);
    const strand_set wanted = strand_set_of(32) | strand_set_of(strand_of_name(BYTES("77")));
    size_t expected = 0;
    for (size_t number = 0; number < MODEL_KEYS; number++)
        expected += model->keys[number].deadline_ms != TIMER_NO_DEADLINE &&
                    db_of(number) < TIMERS_STRANDED_DATABASES &&
                    (strand_set_of(strand_of_name(key_of(model, number))) & wanted);

    assert_true(expected > 1000);
    model->visited = 1; /* The first that is checked is not the first of all. */
    for (timer_handle handle; (handle = timers_first(model->timers, wanted));) {
        struct timer timer;
        timers_read(model->timers, handle, &timer);
        assert_int_equal(timers_first_strand(model->timers, wanted),
                         strand_set_of(strand_of_name(timer.key)));
        check_order(model, &timer);
        timers_remove(model->timers, handle);
    }
    assert_int_equal(model->visited - 1, expected);
}

static void a_random_key_comes_from_its_database(void **state)
{
    struct model *model = *state;
    assert_int_equal(timers_random(model->timers, 0, 5), 0);
    for (size_t number = 0; number < 30; number++)
        put(model, number);
    for (uint64_t random = 0; random < 10; random++) {
        struct timer timer;
        timers_read(model->timers, timers_random(model->timers, 15, random), &timer);
        count_visit(model, &timer);
    }
    for (size_t number = 0; number < 30; number++)
        assert_int_equal(model->keys[number].visits, db_of(number) == 15);
}

static void the_empty_key_and_the_largest_are_kept(void **state)
{
    struct timers *timers = ((struct model *)*state)->timers;
    char *bytes = memory_zeroed(1, TIMERS_MAX_VALUE_BYTES);
    const struct timer cases[] = {
        {0},
        {.key = {bytes, TIMERS_MAX_KEY_BYTES}, .value = {bytes, TIMERS_MAX_VALUE_BYTES}},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct timer timer;
        timers_put(timers, &cases[i]);
        timers_read(timers, timers_find(timers, 0, cases[i].key), &timer);
        assert_true(bytes_equal(timer.key, cases[i].key));
        assert_true(bytes_equal(timer.value, cases[i].value));
    }
    free(bytes);
}

static void put_numbered(struct model *model, size_t first, size_t count, size_t value_size)
{
    for (size_t number = first; number < first + count; number++) {
        int size = snprintf(model->key_text, MAX_KEY_BYTES, "order:%012zu--T", number);
        timers_put(model->timers, &(struct timer){0,
                                                  {model->key_text, (size_t)size},
                                                  {model->noise, value_size},
                                                  (int64_t)draw(model, 1000000),
                                                  number});
    }
}

static void a_small_timer_takes_under_73_bytes_at_any_count(void **state)
{
    struct model *model = *state;
    for (size_t count = 5000; count <= 150000; count += 5000) {
        put_numbered(model, count, 5000, 16);
        assert_in_range(timers_memory_bytes(model->timers) / count, 21 + 16, 72);
    }
    timers_flush(model->timers, 0);
    assert_int_equal(timers_first(model->timers, ALL_STRANDS), 0);
    while (timers_tidy(model->timers))
        continue;
    assert_int_equal(timers_memory_bytes(model->timers), 0);
}

#ifndef __SANITIZE_THREAD__ /* Its shadow of the pages is never given back. */
static size_t resident_bytes(void)
{
    char text[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    assert_non_null(fgets(text, sizeof text, file));
    fclose(file);
    return strtoul(strchr(text, ' '), NULL, 10) * (size_t)sysconf(_SC_PAGESIZE);
}

static void a_few_survivors_of_each_size_pin_no_memory(void **state)
{
    enum { COUNT = 20000 };
    struct model *model = *state;
    size_t before = resident_bytes();
    for (size_t round = 1; round <= 6; round++) {
        put_numbered(model, round * COUNT, COUNT, round * 150);
        while (timers_total_keys(model->timers) > round * COUNT / 50)
            timers_remove(model->timers, timers_first(model->timers, ALL_STRANDS));
        assert_true(timers_needs_tidy(model->timers));
        while (timers_tidy(model->timers))
            continue;
    }
    assert_true(resident_bytes() < before + (16 << 20)); /* Of some 65 MB that were put. */
}
#endif

#define MODEL_TEST(test) cmocka_unit_test_setup_teardown(test, create_model, destroy_model)

int main(void)
{
    const struct CMUnitTest tests[] = {
        MODEL_TEST(random_changes_agree_with_a_model),
        MODEL_TEST(a_scan_sees_each_lasting_key_once_through_growth_and_shrinking),
        MODEL_TEST(a_search_visits_just_the_wanted_keys),
        MODEL_TEST(keys_leave_in_order_of_deadline_then_sequence),
        MODEL_TEST(the_first_of_some_strands_is_found_past_the_others),
        MODEL_TEST(a_random_key_comes_from_its_database),
        MODEL_TEST(the_empty_key_and_the_largest_are_kept),
        MODEL_TEST(a_small_timer_takes_under_73_bytes_at_any_count),
#ifndef __SANITIZE_THREAD__
        MODEL_TEST(a_few_survivors_of_each_size_pin_no_memory),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
