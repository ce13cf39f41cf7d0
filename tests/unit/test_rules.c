#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>

#include "base/memory.h"
#include "route/rules.h"
#include "text_list.h"

#define PICK(seed, array) ((array)[(size_t)rand_r(seed) % ARRAY_COUNT(array)])

static enum route_verdict judge(const struct route_settings *route, const char *source, int db,
                                const char *key, const char *type)
{
    struct key_text text;
    key_text_split(bytes_of(key), 0, &text);
    struct event_fields fields = {.source = bytes_of(source), .db = db, .type = bytes_of(type)};
    return route_judge(route, &fields, &text);
}

static void the_verdict_names_the_condition_that_fails(void **state)
{
    (void)state;
    const struct route_settings route = {.tags = LIST("A", "B"),
                                         .match = "order:*",
                                         .from = LIST("shop"),
                                         .db = 1,
                                         .events = LIST("expired", "gap")};
    assert_int_equal(judge(&route, "shop", 1, "order:1--B", "expired"), ROUTE_TAKES);
    assert_int_equal(judge(&route, "shop", 1, "order:1--B", "presumed_expired"), ROUTE_TAKES);
    assert_int_equal(judge(&route, "keyspace", 1, "order:1--B", "expired"), ROUTE_OTHER_SOURCE);
    assert_int_equal(judge(&route, "shop", 0, "order:1--B", "expired"), ROUTE_OTHER_DB);
    assert_int_equal(judge(&route, "shop", 1, "order:1--b", "expired"), ROUTE_OTHER_TAG);
    assert_int_equal(judge(&route, "shop", 1, "cart:1--B", "expired"), ROUTE_NO_MATCH);
    assert_int_equal(judge(&route, "shop", 1, "order:1--B", "del"), ROUTE_OTHER_EVENT);
    assert_int_equal(judge(&route, "shop", 0, "", "gap"), ROUTE_TAKES);
    assert_int_equal(judge(&route, "other", 0, "", "gap"), ROUTE_OTHER_SOURCE);
}

static void changed_and_removed_stand_for_their_notifications(void **state)
{
    (void)state;
    const struct route_settings changed = {.events = LIST("changed")};
    const struct route_settings removed = {.events = LIST("removed")};
    const char *writes[] = {"set", "hset", "expire", "rename_to", "json.set"};
    const char *removals[] = {"del", "expired", "presumed_expired", "evicted", "rename_from"};
    for (size_t i = 0; i < ARRAY_COUNT(writes); i++) {
        assert_true(route_takes_type(&changed, bytes_of(writes[i])));
        assert_false(route_takes_type(&removed, bytes_of(writes[i])));
        assert_false(route_takes_type(&changed, bytes_of(removals[i])));
        assert_true(route_takes_type(&removed, bytes_of(removals[i])));
    }
    assert_false(route_takes_type(&changed, BYTES("gap")));
    assert_false(route_takes_type(&removed, BYTES("gap")));
}

static void the_index_finds_what_trying_each_route_would(void **state)
{
    (void)state;
    const struct text_list tags[] = {{0}, LIST("A"), LIST("B"), LIST("B", "A"), LIST("C")};
    const struct text_list events[] = {LIST("expired"), LIST("changed"), LIST("del", "set")};
    const char *patterns[] = {NULL,    "*",     "a*",   "ab*",   "ab--A",
                              "a?--*", "[ab]*", "\\a*", "*b--B", ""};
    const char *keys[] = {"", "a", "ab--A", "ab--B", "ba--C", "abc--D", "b--B", "--A", "ab"};
    const char *types[] = {"expired", "set", "del"};
    unsigned seed = 1;
    size_t found = 0;
    for (int round = 0; round < 500; round++) {
        struct route_settings routes[12];
        for (size_t i = 0; i < ARRAY_COUNT(routes); i++)
            routes[i] = (struct route_settings){.tags = PICK(&seed, tags),
                                                .match = PICK(&seed, patterns),
                                                .db = rand_r(&seed) % 3 - 1,
                                                .events = PICK(&seed, events)};
        struct settings settings = {.routes = routes, .route_count = ARRAY_COUNT(routes)};
        struct rules *rules = rules_create(&settings);
        for (size_t k = 0; k < ARRAY_COUNT(keys); k++) {
            struct event_fields fields = {.type = bytes_of(PICK(&seed, types)),
                                          .key = bytes_of(keys[k])};
            struct key_text key;
            rules_read_key(rules, &fields, &key);
            const struct route_settings *first = NULL;
            for (size_t i = ARRAY_COUNT(routes); i-- > 0;)
                first = route_judge(&routes[i], &fields, &key) == ROUTE_TAKES ? &routes[i] : first;
            assert_ptr_equal(rules_find(rules, &fields, &key), first);
            found += first != NULL;
        }
        rules_destroy(rules);
    }
    assert_in_range(found, 500, 4000);
}

static void each_source_has_its_prefix_and_knows_whether_it_forwards(void **state)
{
    (void)state;
    struct route_settings routes[] = {
        {.tags = LIST("Order"), .events = LIST("expired", "gap")},
        {.tags = LIST("T"), .from = LIST("shop"), .events = LIST("del")},
    };
    struct watch_settings shop = {.name = "shop", .prefix = "app_"};
    struct settings settings = {
        .routes = routes, .route_count = 2, .watches = &shop, .watch_count = 1};
    struct rules *rules = rules_create(&settings);
    assert_true(rules_forward(rules, BYTES("shop")));
    assert_false(rules_forward(rules, BYTES("keyspace")));

    struct key_text key;
    struct event_fields fields = {.source = BYTES("shop"), .key = BYTES("\"app_x--T\"")};
    rules_read_key(rules, &fields, &key);
    assert_true(bytes_equal(key.name, BYTES("x")));
    fields.source = BYTES("keyspace");
    rules_read_key(rules, &fields, &key);
    assert_true(bytes_equal(key.name, BYTES("app_x")));

    const char *meant[] = {"ODRER", "CLOSE_V2", "order", "Order", "t"};
    const char *not_meant[] = {"", "draft", "Draft", "2024", "_"};
    for (size_t i = 0; i < ARRAY_COUNT(meant); i++) {
        assert_true(rules_tag_looks_meant(rules, bytes_of(meant[i])));
        assert_false(rules_tag_looks_meant(rules, bytes_of(not_meant[i])));
    }
    rules_destroy(rules);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_verdict_names_the_condition_that_fails),
        cmocka_unit_test(changed_and_removed_stand_for_their_notifications),
        cmocka_unit_test(the_index_finds_what_trying_each_route_would),
        cmocka_unit_test(each_source_has_its_prefix_and_knows_whether_it_forwards),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
