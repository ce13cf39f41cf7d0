/* status: the commands that tell how a running knell is. */
#include "cli/client.h"
#include "cli/phrase.h"
#include "cli/terminal.h"

enum { HEALTH_TIMEOUT_S = 5 };

static struct phrase count_of(const json_t *object, const char *name)
{
    return phrase_count(answer_number(object, name));
}

static void add_count(struct table *table, enum style unless_zero, const json_t *object,
                      const char *name)
{
    table_cell(table, answer_number(object, name) > 0 ? unless_zero : STYLE_PLAIN, "%s",
               count_of(object, name).text);
}

static void add_names(struct buffer *out, const char *lead, const json_t *names)
{
    for (size_t i = 0; i < json_array_size(names); i++)
        buffer_format(out, "%s%s", i == 0 ? lead : ",",
                      json_string_value(json_array_get(names, i)));
}

static void show_summary(const json_t *status)
{
    const json_t *store = json_object_get(status, "store");
    bool healthy = answer_flag(status, "healthy");
    bool warns = json_array_size(json_object_get(status, "problems")) > 0;
    int64_t up_ms = answer_number(status, "now_ms") - answer_number(status, "started_ms");
    terminal_print(STYLE_BOLD, "knell %s ", answer_text(status, "version").data);
    if (healthy)
        terminal_print(warns ? STYLE_WARNING : STYLE_GOOD, warns ? "needs a look" : "is healthy");
    else
        terminal_print(STYLE_BAD, "has a problem");
    terminal_print(STYLE_PLAIN, ": %s timer%s, %s pending, %s dead",
                   count_of(status, "timers").text, phrase_plural(answer_number(status, "timers")),
                   count_of(status, "pending").text, count_of(status, "dead").text);
    putchar('\n');
    terminal_print(
        STYLE_DIM, "up %s; %s in %s; sync p99 %s", phrase_duration((double)up_ms).text,
        phrase_size(answer_number(store, "file_bytes")).text, answer_text(store, "data_dir").data,
        phrase_duration((double)answer_number(json_object_get(store, "sync"), "p99_us") / 1e3)
            .text);
    putchar('\n');
}

static void show_problems(const json_t *problems)
{
    size_t index;
    const json_t *problem;
    json_array_foreach (problems, index, problem) {
        struct bytes severity = answer_text(problem, "severity");
        fputs(index == 0 ? "\n" : "", stdout);
        terminal_print(terminal_style_of(severity), "%-9s", severity.data);
        terminal_print(STYLE_BOLD, "%s", answer_text(problem, "subject").data);
        terminal_print(STYLE_PLAIN, ": %s", answer_text(problem, "message").data);
        putchar('\n');
        if (answer_text(problem, "advice").size > 0) {
            terminal_print(STYLE_DIM, "%-9s%s", "", answer_text(problem, "advice").data);
            putchar('\n');
        }
    }
}

static void add_source(struct table *table, const json_t *source)
{
    bool healthy = answer_flag(source, "healthy");
    table_text(table, STYLE_PLAIN, answer_text(source, "name"));
    table_text(table, healthy ? STYLE_GOOD : STYLE_BAD, bytes_of(healthy ? "ok" : "unhealthy"));
    add_count(table, STYLE_PLAIN, source, "timers");
    add_count(table, STYLE_PLAIN, source, "expired");
    struct bytes listen = answer_text(source, "listen");
    if (json_object_get(source, "mode"))
        table_cell(table, STYLE_DIM, "%s; hears %s of %s master%s; %s gap%s%s",
                   answer_text(source, "mode").data, count_of(source, "masters_heard").text,
                   count_of(source, "masters").text,
                   phrase_plural(answer_number(source, "masters")), count_of(source, "gaps").text,
                   phrase_plural(answer_number(source, "gaps")),
                   answer_flag(source, "scanning") ? "; scanning" : "");
    else
        table_cell(table, STYLE_DIM, "%s; %s client%s; %s of %s",
                   listen.size > 0 ? listen.data : "not listening",
                   count_of(source, "clients").text,
                   phrase_plural(answer_number(source, "clients")),
                   phrase_size(answer_number(source, "memory_bytes")).text,
                   phrase_size(answer_number(source, "max_memory_bytes")).text);
}

static void add_member(struct table *table, const json_t *member)
{
    struct bytes state = answer_text(member, "state");
    table_cell(table, STYLE_PLAIN, "%s%s", answer_text(member, "name").data,
               answer_flag(member, "self") ? " (this one)" : "");
    table_text(table, bytes_equal(state, BYTES("active")) ? STYLE_GOOD : STYLE_WARNING, state);
    add_count(table, STYLE_PLAIN, member, "shards");
    add_count(table, STYLE_PLAIN, member, "timers");
    add_count(table, STYLE_PLAIN, member, "pending");
    add_count(table, STYLE_BAD, member, "dead");
}

static void add_route(struct table *table, const json_t *route)
{
    struct buffer text = {0};
    table_text(table, STYLE_PLAIN, answer_text(route, "name"));
    add_names(&text, "", json_object_get(route, "events"));
    add_names(&text, " tag ", json_object_get(route, "tags"));
    if (answer_text(route, "match").size > 0)
        buffer_format(&text, " match %s", answer_text(route, "match").data);
    add_names(&text, " from ", json_object_get(route, "from"));
    if (json_is_integer(json_object_get(route, "db")))
        buffer_format(&text, " db %s", count_of(route, "db").text);
    table_text(table, STYLE_PLAIN, buffer_bytes(&text));
    text.size = 0;
    add_names(&text, "", json_object_get(route, "to"));
    table_text(table, STYLE_PLAIN, text.size > 0 ? buffer_bytes(&text) : BYTES("none"));
    add_count(table, STYLE_PLAIN, route, "matched");
    table_cell(table, STYLE_WARNING, "%s",
               answer_number(route, "matched") == 0 ? "never matched since the start" : "");
    buffer_free(&text);
}

static void add_duration(struct table *table, bool known, double duration_ms)
{
    table_text(table, STYLE_PLAIN, bytes_of(known ? phrase_duration(duration_ms).text : ""));
}

static void add_destination(struct table *table, const json_t *destination)
{
    const json_t *lateness = json_object_get(destination, "lateness");
    bool measured = answer_number(lateness, "count") > 0;
    struct bytes state = answer_text(destination, "state");
    table_text(table, STYLE_PLAIN, answer_text(destination, "name"));
    table_text(table, STYLE_PLAIN, answer_text(destination, "kind"));
    table_text(table, terminal_style_of(state), state);
    add_count(table, STYLE_PLAIN, destination, "pending");
    int64_t age_ms = answer_number(destination, "oldest_pending_age_ms");
    add_duration(table, age_ms > 0, (double)age_ms);
    add_count(table, STYLE_PLAIN, destination, "delivered");
    add_count(table, STYLE_WARNING, destination, "failed_attempts");
    add_count(table, STYLE_BAD, destination, "dead");
    add_duration(table, measured, (double)answer_number(lateness, "p50_us") / 1e3);
    add_duration(table, measured, (double)answer_number(lateness, "p99_us") / 1e3);
}

static void show_table(const json_t *rows, const char *layout, const char *const *headings,
                       void (*add_row)(struct table *table, const json_t *row))
{
    if (json_array_size(rows) == 0)
        return;
    struct table table = {.layout = layout};
    table_headings(&table, headings);
    for (size_t i = 0; i < json_array_size(rows); i++)
        add_row(&table, json_array_get(rows, i));
    putchar('\n');
    table_print(&table);
}

static void show_groups(const json_t *sources)
{
    for (size_t i = 0; i < json_array_size(sources); i++) {
        const json_t *group = json_object_get(json_array_get(sources, i), "group");
        struct buffer heading = {0};
        buffer_format(&heading, "MEMBER OF %s", answer_text(group, "name").data);
        show_table(
            json_object_get(group, "members"), "llrrrr",
            (const char *[]){buffer_text(&heading), "STATE", "SHARDS", "TIMERS", "PENDING", "DEAD"},
            add_member);
        buffer_free(&heading);
    }
}

static void show_last_errors(const json_t *status)
{
    size_t index;
    const json_t *destination;
    json_array_foreach (json_object_get(status, "destinations"), index, destination) {
        if (answer_text(destination, "last_error").size == 0)
            continue;
        terminal_print(STYLE_DIM, "Last error of %s, %s: %s", answer_text(destination, "name").data,
                       phrase_relative(answer_number(destination, "last_error_ms"),
                                       answer_number(status, "now_ms"))
                           .text,
                       answer_text(destination, "last_error").data);
        putchar('\n');
    }
}

static void show_status(const struct invocation *invocation, const json_t *status)
{
    (void)invocation;
    show_summary(status);
    show_problems(json_object_get(status, "problems"));
    show_table(json_object_get(status, "sources"), "llrrl",
               (const char *[]){"SOURCE", "STATE", "TIMERS", "EXPIRED", ""}, add_source);
    show_groups(json_object_get(status, "sources"));
    show_table(json_object_get(status, "routes"), "lllrl",
               (const char *[]){"ROUTE", "TAKES", "TO", "MATCHED", ""}, add_route);
    if (answer_number(status, "unrouted") > 0) {
        terminal_print(STYLE_DIM, "Expired with no route: %s", count_of(status, "unrouted").text);
        putchar('\n');
    }
    show_table(json_object_get(status, "destinations"), "lllrrrrrrr",
               (const char *[]){"DESTINATION", "KIND", "STATE", "PENDING", "OLDEST", "DELIVERED",
                                "FAILED", "DEAD", "LATE P50", "P99"},
               add_destination);
    show_last_errors(status);
}

static enum exit_status run_status(const struct invocation *invocation)
{
    return query_run(&(struct query){invocation, "/api/v1/status", .timeout_s = QUERY_TIMEOUT_S,
                                     .show = show_status});
}

const struct command command_status = {
    .name = "status",
    .options = TAKES_CLIENT_OPTIONS,
    .summary = "Show what is wrong, and each source, route and destination",
    .description =
        "Lists each problem with what to do about it, then the health, backlog, lateness "
        "and last error of the sources, routes and destinations. Counts of events run "
        "from the start of the process. It exits 0 whenever knell answers.",
    .examples = {{"See how it is", "knell status -c knell.yaml"},
                 {"Count the undelivered events", "knell status --json | jq .pending"}},
    .run = run_status,
};

static enum exit_status run_health(const struct invocation *invocation)
{
    bool ready = invocation->options[OPTION_READY];
    enum exit_status status = query_run(
        &(struct query){invocation, ready ? "/readyz" : "/healthz", .timeout_s = HEALTH_TIMEOUT_S});
    if (status == EXIT_DONE)
        puts(invocation->options[OPTION_JSON] ? "{\"ok\":true}" : "ok");
    return status;
}

const struct command command_health = {
    .name = "health",
    .options = TAKES_CLIENT_OPTIONS | TAKES(OPTION_READY),
    .summary = "Exit 0 if knell answers, for probes",
    .description = "Exits 0 if knell answers within 5 seconds, and 1 if not. A destination or a "
                   "Redis that is down does not change it, since a restart would not mend them.",
    .examples = {{"A liveness probe", "knell health"},
                 {"Wait until it takes writes", "until knell health --ready; do sleep 1; done"}},
    .run = run_health,
};
