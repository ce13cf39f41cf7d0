/* route: explains which route takes a key, and shows the event, without sending anything. */
#include <limits.h>
#include <stdio.h>

#include "admin/emit.h"
#include "admin/sample.h"
#include "base/escape.h"
#include "cli/command.h"
#include "event/cloudevent.h"
#include "route/rules.h"

struct trial {
    const struct settings *settings;
    struct event_fields fields;
    struct key_text key;
    const struct route_settings *route; /* NULL when none takes the key. */
    size_t passed_over;                 /* How many routes come before that one. */
    bool becomes_dead_letter;
};

static void add_list(struct buffer *out, const char *before, const struct text_list *list,
                     const char *separator)
{
    for (size_t i = 0; i < list->count; i++)
        buffer_format(out, "%s%s", i == 0 ? before : separator, list->items[i]);
}

/* Every condition of the route that takes the key; of any other, the one that fails. */
static void add_reason(struct buffer *out, const struct trial *trial,
                       const struct route_settings *route)
{
    enum route_verdict verdict = route_judge(route, &trial->fields, &trial->key);
    bool takes = verdict == ROUTE_TAKES;
    const char *more = takes ? ", " : "";
    buffer_add_text(out, takes ? "it takes " : "it takes only ");
    if (takes || verdict == ROUTE_OTHER_EVENT)
        add_list(out, "the event ", &route->events, " or ");
    if (route->tags.count > 0 && (takes || verdict == ROUTE_OTHER_TAG)) {
        buffer_add_text(out, more);
        add_list(out, "the tag ", &route->tags, " or ");
    }
    if (route->match && (takes || verdict == ROUTE_NO_MATCH))
        buffer_format(out, "%skeys that match %s", more, route->match);
    if (route->from.count > 0 && (takes || verdict == ROUTE_OTHER_SOURCE)) {
        buffer_add_text(out, more);
        add_list(out, "the source ", &route->from, " or ");
    }
    if (route->db >= 0 && (takes || verdict == ROUTE_OTHER_DB))
        buffer_format(out, "%sdatabase %d", more, (int)route->db);
}

/* Moves text into a row of out. */
static void add_row(struct buffer *out, const char *label, struct buffer *text)
{
    buffer_format(out, "%-9s", label);
    escape_printable(out, buffer_bytes(text));
    buffer_add_byte(out, '\n');
    text->size = 0;
}

static void explain_as_text(struct buffer *out, const struct trial *trial)
{
    const struct route_settings *route = trial->route;
    struct buffer text = {0};
    buffer_add(&text, trial->key.whole);
    add_row(out, "Key", &text);
    buffer_add(&text, trial->key.name);
    add_row(out, "Name", &text);
    buffer_add(&text, trial->key.tag.size > 0 ? trial->key.tag : BYTES("(none)"));
    add_row(out, "Tag", &text);
    buffer_format(&text, "%.*s, database %d", BYTES_PRINT(trial->fields.source), trial->fields.db);
    add_row(out, "Source", &text);
    for (size_t i = 0; i < trial->passed_over + (route != NULL); i++) {
        buffer_format(&text, "%s: ", trial->settings->routes[i].name);
        add_reason(&text, trial, &trial->settings->routes[i]);
        add_row(out, i < trial->passed_over ? "Not" : "Route", &text);
    }
    if (!route) {
        buffer_add_text(&text, trial->becomes_dead_letter
                                   ? "no route; as the tag looks meant, it becomes a dead letter"
                                   : "no route; nothing is sent");
        add_row(out, "Route", &text);
    } else if (route->to.count == 0) {
        buffer_add_text(&text, "none: the event is discarded");
        add_row(out, "To", &text);
    } else {
        add_list(&text, "", &route->to, ", ");
        add_row(out, "To", &text);
        cloudevent_encode_fields(&text, &trial->fields);
        add_row(out, "Event", &text);
    }
    buffer_free(&text);
}

static void emit_route(struct buffer *out, const struct trial *trial,
                       const struct route_settings *route)
{
    struct buffer reason = {0};
    if (route)
        add_reason(&reason, trial, route);
    emit_text(out, "route", route ? route->name : NULL);
    emit_unless_empty(out, "reason", buffer_bytes(&reason));
    buffer_free(&reason);
}

static void explain_as_json(struct buffer *out, const struct trial *trial)
{
    const struct route_settings *route = trial->route;
    emit_object(out, NULL);
    emit_bytes(out, "key", trial->key.whole);
    emit_bytes(out, "name", trial->key.name);
    emit_unless_empty(out, "tag", trial->key.tag);
    emit_bytes(out, "source", trial->fields.source);
    emit_integer(out, "db", trial->fields.db);
    emit_array(out, "passed_over");
    for (size_t i = 0; i < trial->passed_over; i++) {
        emit_object(out, NULL);
        emit_route(out, trial, &trial->settings->routes[i]);
        emit_object_end(out);
    }
    emit_array_end(out);
    emit_route(out, trial, route);
    emit_texts(out, "to", route ? &route->to : &(struct text_list){0});
    emit_bool(out, "dead_letter", trial->becomes_dead_letter);
    if (route && route->to.count > 0) {
        emit_name(out, "event");
        cloudevent_encode_fields(out, &trial->fields);
    } else {
        emit_null(out, "event");
    }
    emit_line_end(out);
}

static void try_source(struct trial *trial, struct rules *rules, const char *source)
{
    trial->fields.source = bytes_of(source);
    rules_read_key(rules, &trial->fields, &trial->key);
    trial->route = rules_find(rules, &trial->fields, &trial->key);
}

/* Without --from, takes the first source from which the key is routed, else the first of all.
 * False when there is no such source. */
static bool choose_source(struct trial *trial, struct rules *rules, const char *wanted)
{
    const struct settings *settings = trial->settings;
    const char *first = NULL;
    for (size_t i = !settings->keyspace.enabled; i <= settings->watch_count && !trial->route; i++) {
        const char *source = i == 0 ? SETTINGS_KEYSPACE_SOURCE : settings->watches[i - 1].name;
        if (wanted && strcmp(source, wanted) != 0)
            continue;
        first = first ? first : source;
        try_source(trial, rules, source);
    }
    if (first && !trial->route)
        try_source(trial, rules, first);
    return first;
}

static void explain(struct trial *trial, struct rules *rules, bool json)
{
    const struct settings *settings = trial->settings;
    trial->passed_over =
        trial->route ? (size_t)(trial->route - settings->routes) : settings->route_count;
    trial->becomes_dead_letter =
        !trial->route && bytes_equal(trial->fields.type, BYTES(EVENT_EXPIRED)) &&
        bytes_equal(trial->fields.source, BYTES(SETTINGS_KEYSPACE_SOURCE)) &&
        rules_tag_looks_meant(rules, trial->key.tag);
    route_shape(trial->route, &trial->key, &trial->fields);
    struct buffer out = {0};
    (json ? explain_as_json : explain_as_text)(&out, trial);
    fputs(buffer_text(&out), stdout);
    buffer_free(&out);
}

static enum exit_status run(const struct invocation *invocation)
{
    int64_t db = 0;
    if (!invocation_read_number(invocation, OPTION_DB, 0, INT_MAX, &db))
        return EXIT_USAGE;
    struct buffer report = {0};
    struct settings *settings = app_load_settings(invocation_find_config(invocation), &report);
    fputs(buffer_text(&report), stderr);
    buffer_free(&report);
    if (!settings)
        return EXIT_USAGE;

    enum exit_status status = EXIT_DONE;
    const char *source = invocation->options[OPTION_FROM];
    struct rules *rules = rules_create(settings);
    struct trial trial = {
        .settings = settings,
        .fields =
            sample_event(invocation->options[OPTION_EVENT], (int)db,
                         bytes_of(invocation->arguments[0]), bytes_of(invocation->arguments[1])),
    };
    if (choose_source(&trial, rules, source))
        explain(&trial, rules, invocation->options[OPTION_JSON]);
    else
        status = command_fail(EXIT_USAGE, "the configuration has no source named \"%s\"", source);
    rules_destroy(rules);
    settings_release(settings);
    return status;
}

const struct command command_route = {
    .name = "route",
    .arguments = "KEY [VALUE]",
    .min_arguments = 1,
    .max_arguments = 2,
    .options = TAKES(OPTION_CONFIG) | TAKES(OPTION_JSON) | TAKES(OPTION_FROM) | TAKES(OPTION_DB) |
               TAKES(OPTION_EVENT),
    .summary = "Show which route takes a key, and why",
    .description = "Shows the key's name and tag, why each earlier route passes it over, the "
                   "route that takes it, and the event that would be sent. It reads only the "
                   "configuration, and sends nothing.",
    .examples = {{"See where an expiry would go", "knell route -c knell.yaml order:42--ORDER"},
                 {"The same for a deletion on a watched Redis",
                  "knell route --from shop --db 1 --event del session:9"}},
    .run = run,
};
