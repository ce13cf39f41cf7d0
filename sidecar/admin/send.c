/* send: the endpoint that delivers one test event now, and reports each answer. */
#include <stdlib.h>

#include "admin/endpoints.h"
#include "admin/sample.h"
#include "admin/sources.h"
#include "base/clock.h"
#include "base/memory.h"
#include "destination/destination.h"
#include "event/cloudevent.h"
#include "outbox/outbox.h"
#include "route/router.h"

struct attempt {
    struct call *call;
    char *destination;
};

struct sending {
    struct attempt *attempts;
    size_t attempt_count;
    size_t answer_count;
    int64_t started_us;
    bool all_delivered;
};

static void release_sending(void *state)
{
    struct sending *sending = state;
    for (size_t i = 0; i < sending->attempt_count; i++)
        free(sending->attempts[i].destination);
    free(sending->attempts);
}

static void end_sending(struct call *call)
{
    emit_array_end(&call->out);
    emit_bool(&call->out, "delivered", ((struct sending *)call->state)->all_delivered);
    emit_line_end(&call->out);
    call_answer(call);
}

static void on_answer(void *context, const struct outcome *outcome)
{
    struct attempt *attempt = context;
    struct sending *sending = attempt->call->state;
    struct buffer *out = &attempt->call->out;
    sending->all_delivered &= outcome->kind == OUTCOME_DELIVERED;
    emit_object(out, NULL);
    emit_text(out, "destination", attempt->destination);
    emit_bool(out, "delivered", outcome->kind == OUTCOME_DELIVERED);
    emit_text(out, "detail", outcome->detail);
    emit_integer(out, "took_us", clock_monotonic_us() - sending->started_us);
    emit_object_end(out);
    if (++sending->answer_count == sending->attempt_count)
        end_sending(attempt->call);
}

static void deliver(struct call *call, const struct route_settings *route, struct key_event *event)
{
    const char *only = call_text(call, "destination");
    struct sending *sending = call_keep(call, sizeof *sending, release_sending);
    sending->attempts = memory_zeroed(route->to.count, sizeof *sending->attempts);
    sending->started_us = clock_monotonic_us();
    sending->all_delivered = true;
    emit_object(&call->out, NULL);
    emit_text(&call->out, "route", route->name);
    emit_name(&call->out, "event");
    cloudevent_encode(&call->out, event);
    emit_array(&call->out, "answers");
    for (size_t i = 0; i < route->to.count; i++) {
        if (only && strcmp(only, route->to.items[i]) != 0)
            continue;
        struct attempt *attempt = &sending->attempts[sending->attempt_count++];
        *attempt = (struct attempt){call, memory_copy_text(route->to.items[i])};
        outbox_try(call->api->subjects.outbox, attempt->destination, event, on_answer, attempt);
    }
    if (sending->attempt_count == 0)
        exchange_refuse(call->exchange, STATUS_UNPROCESSABLE, "the route %s does not lead to %s",
                        route->name, only);
}

/* Without a source, the first one in which the key has a route. */
static const struct route_settings *find_route(struct call *call, struct event_fields *fields)
{
    const char *wanted = call_text(call, "source");
    for (size_t i = 0; i < sources_count(call->api); i++) {
        struct source source = sources_get(call->api, i);
        if (!source.in_use || (wanted && strcmp(wanted, source.name) != 0))
            continue;
        fields->source = bytes_of(source.name);
        const struct route_settings *route = router_find(call->api->subjects.router, fields);
        if (route)
            return route;
    }
    return NULL;
}

void serve_send(struct call *call)
{
    struct event_fields fields = sample_event(
        call_text(call, "event"), (int)call_number(call, "db", 0),
        parameters_get(&call->parameters, "key"), parameters_get(&call->parameters, "value"));
    fields.test = true;
    const struct route_settings *route = find_route(call, &fields);
    if (!fields.source.data) {
        exchange_refuse(call->exchange, STATUS_NOT_FOUND, "there is no source \"%s\"",
                        call_text(call, "source"));
    } else if (!route) {
        exchange_refuse(call->exchange, STATUS_UNPROCESSABLE,
                        "no route takes this key; `knell route KEY` shows why");
    } else if (route->to.count == 0) {
        exchange_refuse(call->exchange, STATUS_UNPROCESSABLE, "the route %s discards this key",
                        route->name);
    } else {
        struct key_event *event = router_shape(call->api->subjects.router, route, &fields);
        deliver(call, route, event);
        key_event_release(event);
    }
}
