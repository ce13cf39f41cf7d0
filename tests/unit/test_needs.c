#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/memory.h"
#include "text_list.h"
#include "watch/needs.h"

#define EXPIRIES .events = LIST("expired"), .to = LIST("hook")

/* expected is the flags and then each pattern. */
static void assert_needs(struct route_settings *routes, size_t count, bool track,
                         const char *expected)
{
    struct needs needs;
    needs_find(&needs, &(struct settings){.routes = routes, .route_count = count},
               &(struct watch_settings){.name = "shop", .track = track});
    struct buffer found = {0};
    buffer_add_text(&found, needs.flags.letters);
    for (size_t i = 0; i < needs.pattern_count; i++)
        buffer_format(&found, " %s", needs.patterns[i]);
    assert_string_equal(buffer_text(&found), expected);
    buffer_free(&found);
    needs_free(&needs);
}

static void a_pattern_keeps_only_what_every_wrapping_keeps(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {"order:*", "Kg$xe *order:*"},      {"a?b[0-9\\]x]c", "Kg$xe *a*b*c*"},
        {"say \"hi\"/é", "Kg$xe *say*hi*"}, {"a\\*b\\c\\", "Kg$xe *a*bc*"},
        {"open[abc", "Kg$xe *open*"},       {"*", "Kg$xe *"},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++)
        assert_needs(&(struct route_settings){.match = cases[i][0], EXPIRIES}, 1, true,
                     cases[i][1]);
}

static void patterns_are_as_few_as_will_do(void **state)
{
    (void)state;
    struct route_settings routes[] = {
        {.tags = LIST("AB", "A"), .match = "x*", EXPIRIES},
        {.tags = LIST("ELSEWHERE"), .from = LIST("other"), EXPIRIES},
        {.match = "*", .events = LIST("expired")},
        {.match = "*", .events = LIST("gap"), .to = LIST("hook")},
        {.tags = LIST("B", "C", "D", "E"), EXPIRIES},
    };
    assert_needs(routes, 4, true, "Kg$xe *--A*");
    assert_needs(routes, 5, true, "Kg$xe *--*");

    char matches[NEEDS_MAX_PATTERNS + 1][2] = {0};
    struct route_settings many[ARRAY_COUNT(matches)];
    for (size_t i = 0; i < ARRAY_COUNT(many); i++) {
        matches[i][0] = (char)('a' + i);
        many[i] = routes[0];
        many[i].tags.count = 0;
        many[i].match = matches[i];
    }
    assert_needs(many, ARRAY_COUNT(many), true, "Kg$xe *");
}

static void flags_are_as_few_as_will_do(void **state)
{
    (void)state;
    const char *const cases[][2] = {
        {"expired", "Kx *"},  {"removed", "Kgxe *"}, {"changed", "Kg$lshztd *"},
        {"setrange", "K$ *"}, {"spop", "Ks *"},      {"sortstore", "Kl *"},
        {"rpop", "Kl *"},     {"restore", "Kg *"},   {"json.set", "Kd *"},
        {"gap", ""},
    };
    for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
        struct route_settings route = {.match = "*", .events = LIST(cases[i][0]), .to = LIST("a")};
        assert_needs(&route, 1, false, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pattern_keeps_only_what_every_wrapping_keeps),
        cmocka_unit_test(patterns_are_as_few_as_will_do),
        cmocka_unit_test(flags_are_as_few_as_will_do),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
