#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/memory.h"
#include "config/settings.h"
#include "route/strands.h"
#include "text_list.h"

static strand_set strand_set_for(const char *key)
{
    return strand_set_of(strand_of_key(bytes_of(key)));
}

static void tie(struct strands *strands, struct route_settings *routes, size_t count)
{
    struct destination_settings destinations[] = {{.name = "x"}, {.name = "y"}, {.name = "z"}};
    strands_tie(strands, &(struct settings){.routes = routes,
                                            .route_count = count,
                                            .destinations = destinations,
                                            .destination_count = ARRAY_COUNT(destinations)});
}

static void tags_are_tied_through_any_chain_of_destinations(void **state)
{
    (void)state;
    struct route_settings routes[] = {
        {.tags = LIST("A"), .events = LIST("expired"), .to = LIST("x")},
        {.tags = LIST("B"), .events = LIST("expired"), .to = LIST("y")},
        {.tags = LIST("C"), .events = LIST("removed"), .to = LIST("x", "y")},
        {.tags = LIST("D"), .events = LIST("expired"), .to = LIST("z")},
    };
    struct strands strands = {0};
    tie(&strands, routes, ARRAY_COUNT(routes));
    strand_set chain = strand_set_for("--A") | strand_set_for("--B") | strand_set_for("--C");
    assert_int_equal(strands.bundle_of[strand_of_key(BYTES("k--A"))], chain);
    assert_int_equal(strands.feeding[0], chain);
    assert_int_equal(strands.feeding[1], chain);
    assert_int_equal(strands.feeding[2], strand_set_for("--D"));
    strands_free(&strands);
}

static void a_route_without_a_tag_ties_all_if_it_takes_expiries(void **state)
{
    (void)state;
    struct route_settings routes[] = {
        {.tags = LIST("A"), .events = LIST("expired"), .to = LIST("x")},
        {.match = "*", .events = LIST("set"), .to = LIST("x")},
        {.match = "*", .events = LIST("expired"), .to = LIST("y")},
    };
    struct strands strands = {0};
    tie(&strands, routes, ARRAY_COUNT(routes) - 1);
    assert_int_equal(strands.feeding[0], strand_set_for("--A"));
    tie(&strands, routes, ARRAY_COUNT(routes));
    assert_int_equal(strands.feeding[0], ALL_STRANDS);
    assert_int_equal(strands.feeding[2], 0);
    strands_free(&strands);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tags_are_tied_through_any_chain_of_destinations),
        cmocka_unit_test(a_route_without_a_tag_ties_all_if_it_takes_expiries),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
