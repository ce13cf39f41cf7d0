#include "route/strands.h"

#include <stdlib.h>
#include <xxhash.h>

#include "base/map.h"
#include "base/memory.h"
#include "route/rules.h"

/* Unseeded, so that which tags share a strand is the same in every run. */
static unsigned strand_of_tag(struct bytes tag)
{
    return XXH3_64bits(tag.data, tag.size) % TIMERS_STRANDS;
}

unsigned strand_of_key(struct bytes key)
{
    struct buffer scratch = {0};
    struct key_text text;
    key_text_split(key_text_unwrap(key, &scratch), 0, &text);
    unsigned strand = strand_of_tag(text.tag);
    buffer_free(&scratch);
    return strand;
}

static strand_set strands_taken_by(const struct route_settings *route)
{
    if (!route_takes_type(route, BYTES(EVENT_EXPIRED)))
        return 0;
    strand_set taken = route->tags.count == 0 ? ALL_STRANDS : 0;
    for (size_t i = 0; i < route->tags.count; i++)
        taken |= strand_set_of(strand_of_tag(bytes_of(route->tags.items[i])));
    return taken;
}

static void follow_routes(struct strands *strands, const struct settings *settings)
{
    struct map by_name = {0};
    for (size_t i = 0; i < settings->destination_count; i++)
        map_put(&by_name, bytes_of(settings->destinations[i].name), &strands->feeding[i]);
    for (size_t i = 0; i < settings->route_count; i++) {
        const struct route_settings *route = &settings->routes[i];
        strand_set taken = strands_taken_by(route);
        for (size_t j = 0; j < route->to.count; j++)
            *(strand_set *)map_get(&by_name, bytes_of(route->to.items[j])) |= taken;
    }
    map_free(&by_name, NULL);
}

strand_set strands_bundle(const struct strands *strands, strand_set some)
{
    strand_set bundle = 0;
    for (; some; some &= some - 1)
        bundle |= strands->bundle_of[strand_set_first(some)];
    return bundle;
}

void strands_tie(struct strands *strands, const struct settings *settings)
{
    strands_free(strands);
    strands->feeding = memory_zeroed(settings->destination_count, sizeof *strands->feeding);
    follow_routes(strands, settings);
    for (unsigned i = 0; i < TIMERS_STRANDS; i++)
        strands->bundle_of[i] = strand_set_of(i);
    for (size_t i = 0; i < settings->destination_count; i++) {
        strand_set bundle = strands_bundle(strands, strands->feeding[i]);
        for (strand_set left = bundle; left; left &= left - 1)
            strands->bundle_of[strand_set_first(left)] = bundle;
    }
    for (size_t i = 0; i < settings->destination_count; i++)
        strands->feeding[i] = strands_bundle(strands, strands->feeding[i]);
}

void strands_free(struct strands *strands)
{
    free(strands->feeding);
}
