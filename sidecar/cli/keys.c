/* keys: the commands that tell what is due, what became of a key, and what happens now. */
#include "cli/client.h"
#include "cli/phrase.h"
#include "cli/terminal.h"

static void show_timers(const struct invocation *invocation, const json_t *answer)
{
    const json_t *timers = json_object_get(answer, "timers");
    if (json_array_size(timers) == 0) {
        puts(invocation->argument_count > 0 ? "No timer matches." : "No timers.");
        return;
    }
    struct table table = {.layout = "llllrl"};
    table_headings(&table, (const char *[]){"DUE", "DEADLINE", "ROUTE", "SOURCE", "DB", "KEY"});
    size_t index;
    const json_t *timer;
    json_array_foreach (timers, index, timer) {
        int64_t deadline_ms = answer_number(timer, "deadline_ms");
        table_cell(&table, STYLE_PLAIN, "%s",
                   phrase_relative(deadline_ms, answer_number(answer, "now_ms")).text);
        table_cell(&table, STYLE_DIM, "%s", phrase_time(deadline_ms).text);
        struct bytes route = answer_text(timer, "route");
        table_text(&table, route.size > 0 ? STYLE_PLAIN : STYLE_WARNING,
                   route.size > 0 ? route : BYTES("(no route)"));
        table_text(&table, STYLE_PLAIN, answer_text(timer, "source"));
        table_cell(&table, STYLE_PLAIN, "%d", (int)answer_number(timer, "db"));
        table_text(&table, STYLE_PLAIN, answer_key(timer));
    }
    table_print(&table);
    if (answer_number(answer, "total") > (int64_t)index)
        printf("The first %zu of %s; --limit shows more, and a GLOB narrows them.\n", index,
               phrase_count(answer_number(answer, "total")).text);
}

static enum exit_status run_search(const struct invocation *invocation, const char *path,
                                   void (*show)(const struct invocation *, const json_t *))
{
    struct query query = {invocation, path, .timeout_s = QUERY_TIMEOUT_S, .show = show};
    query_add(&query, "match", invocation->arguments[0]);
    query_add_options(&query);
    return query_run(&query);
}

static enum exit_status run_timers(const struct invocation *invocation)
{
    return run_search(invocation, "/api/v1/timers", show_timers);
}

const struct command command_timers = {
    .name = "timers",
    .arguments = "[GLOB]",
    .max_arguments = 1,
    .options = TAKES_CLIENT_OPTIONS | TAKES(OPTION_LIMIT),
    .summary = "Show what is due next",
    .description = "Lists the keys that wait for their deadline, earliest first, with the route "
                   "that each will take: 20 of them, or with --limit up to 1000.",
    .examples = {{"The next 20", "knell timers"},
                 {"The next 100 orders", "knell timers 'order:*' --limit 100"}},
    .run = run_timers,
};

static void describe_entry(struct buffer *out, const json_t *entry)
{
    struct bytes destination = answer_text(entry, "destination");
    struct bytes detail = answer_text(entry, "detail");
    if (destination.size == 0)
        buffer_add(out, answer_text(entry, "summary"));
    buffer_add(out, destination);
    if (answer_number(entry, "attempt") > 0)
        buffer_format(out, ", attempt %s", phrase_count(answer_number(entry, "attempt")).text);
    if (answer_number(entry, "from_ms") > 0)
        buffer_format(out, ", since %s", phrase_time(answer_number(entry, "from_ms")).text);
    if (answer_text(entry, "id").size == 0 && answer_number(entry, "deadline_ms") > 0)
        buffer_format(out, "; it was due %s",
                      phrase_time(answer_number(entry, "deadline_ms")).text);
    if (detail.size > 0)
        buffer_add_text(out, ": ");
    buffer_add(out, detail);
}

/* The API gives the newest first, and a story reads the other way. */
static void show_entries(const json_t *entries, int64_t now_ms)
{
    struct table table = {.layout = "lrll", .indent = "  "};
    struct buffer text = {0};
    for (size_t i = json_array_size(entries); i-- > 0;) {
        const json_t *entry = json_array_get(entries, i);
        int64_t time_ms = answer_number(entry, "time_ms");
        struct bytes kind = answer_text(entry, "kind");
        table_cell(&table, STYLE_DIM, "%s", phrase_time(time_ms).text);
        table_cell(&table, STYLE_DIM, "%s", phrase_relative(time_ms, now_ms).text);
        table_text(&table, terminal_style_of(kind), kind);
        text.size = 0;
        if (json_object_get(entry, "source"))
            buffer_format(&text, "%s: ", answer_text(entry, "source").data);
        describe_entry(&text, entry);
        if (answer_text(entry, "id").size > 0 && !bytes_equal(kind, BYTES("failed")))
            buffer_format(&text, " (id %s)", answer_text(entry, "id").data);
        table_text(&table, STYLE_PLAIN, buffer_bytes(&text));
    }
    buffer_free(&text);
    table_print(&table);
}

static void show_letters(const json_t *story, const char *state, int64_t now_ms)
{
    size_t index;
    const json_t *letter;
    json_array_foreach (json_object_get(story, state), index, letter) {
        struct bytes destination = answer_text(letter, "destination");
        int64_t attempts = answer_number(letter, "attempts");
        terminal_print(terminal_style_of(bytes_of(state)), "  Now %s", state);
        terminal_print(STYLE_PLAIN, "%s%s after %s attempt%s", destination.size ? " for " : "",
                       destination.data, phrase_count(attempts).text, phrase_plural(attempts));
        if (answer_number(letter, "next_attempt_ms") > now_ms)
            terminal_print(STYLE_PLAIN, ", next %s",
                           phrase_relative(answer_number(letter, "next_attempt_ms"), now_ms).text);
        if (answer_text(letter, "reason").size > 0)
            terminal_print(STYLE_PLAIN, ", %s", answer_text(letter, "reason").data);
        if (answer_text(letter, "waits_because").size > 0)
            terminal_print(STYLE_PLAIN, ", as it is %s", answer_text(letter, "waits_because").data);
        if (answer_text(letter, "last_error").size > 0)
            terminal_print(STYLE_PLAIN, ": %s", answer_text(letter, "last_error").data);
        terminal_print(STYLE_DIM, " (id %s)", answer_text(letter, "id").data);
        putchar('\n');
    }
}

static void show_story(const json_t *story, int64_t now_ms)
{
    struct bytes state = answer_text(story, "state");
    struct bytes route = answer_text(story, "route");
    int64_t deadline_ms = answer_number(story, "deadline_ms");
    terminal_print(STYLE_BOLD, "%s  ", answer_key(story).data);
    terminal_print(terminal_style_of(state), "%s",
                   bytes_equal(state, BYTES("no_deadline")) ? "no deadline" : state.data);
    terminal_print(STYLE_DIM, "  (%s, db %d, %s%s)", answer_text(story, "source").data,
                   (int)answer_number(story, "db"), route.size > 0 ? "route " : "no route",
                   route.data);
    if (answer_text(story, "member").size > 0)
        terminal_print(STYLE_DIM, " at member %s", answer_text(story, "member").data);
    putchar('\n');
    terminal_print(STYLE_PLAIN, "  %s", answer_text(story, "summary").data);
    if (deadline_ms > 0)
        printf(" Due %s, at %s.", phrase_relative(deadline_ms, now_ms).text,
               phrase_time(deadline_ms).text);
    putchar('\n');
    show_entries(json_object_get(story, "history"), now_ms);
    show_letters(story, "pending", now_ms);
    show_letters(story, "dead", now_ms);
}

static void show_absences(const json_t *asked, bool failures_only)
{
    size_t index;
    const json_t *question;
    json_array_foreach (asked, index, question) {
        struct bytes error = answer_text(question, "error");
        if (failures_only && error.size == 0)
            continue;
        terminal_print(STYLE_PLAIN, "Asked %s, db %d, for %s: %s",
                       answer_text(question, "source").data, (int)answer_number(question, "db"),
                       answer_key(question).data, error.size > 0 ? error.data : "no such key now.");
        putchar('\n');
    }
}

static void show_background(const json_t *answer, const char *name, const char *heading)
{
    if (json_array_size(json_object_get(answer, name)) == 0)
        return;
    printf("\n%s\n", heading);
    show_entries(json_object_get(answer, name), answer_number(answer, "now_ms"));
}

static void show_inspection(const struct invocation *invocation, const json_t *answer)
{
    const json_t *stories = json_object_get(answer, "keys");
    size_t count = json_array_size(stories);
    for (size_t i = 0; i < count; i++) {
        fputs(i > 0 ? "\n" : "", stdout);
        show_story(json_array_get(stories, i), answer_number(answer, "now_ms"));
    }
    if (answer_text(answer, "warning").size > 0)
        command_fail(EXIT_DONE, "this may be incomplete: %s", answer_text(answer, "warning").data);
    if (answer_flag(answer, "truncated"))
        puts("\nMore keys, or older entries, were left out: narrow the GLOB, or raise --limit.");
    if (count == 0) {
        terminal_print(STYLE_BOLD, "knell knows no key that matches %s.", invocation->arguments[0]);
        puts("\nIt was never set, never had a deadline, or ended before the history begins.");
    }
    show_absences(json_object_get(answer, "asked"), count > 0);
    show_background(answer, "gaps",
                    "A key that both came and went in one of these gaps was not seen:");
    show_background(answer, "flushes", "These flushes cancelled timers without naming them:");
}

static enum exit_status run_inspect(const struct invocation *invocation)
{
    return run_search(invocation, "/api/v1/inspect", show_inspection);
}

const struct command command_inspect = {
    .name = "inspect",
    .arguments = "GLOB",
    .min_arguments = 1,
    .max_arguments = 1,
    .options = TAKES_CLIENT_OPTIONS | TAKES(OPTION_LIMIT) | TAKES(OPTION_DB),
    .summary = "Tell what became of a key, and why",
    .description = "Tells whether a key waits, has no deadline or no route, was cancelled, is "
                   "pending, was delivered or is dead, with each attempt and its answer. The "
                   "history survives restarts. A key's name finds it without its tag. For a key "
                   "that knell does not hold, it asks each watched Redis, in the database --db if "
                   "that is given; for an unknown one it lists recent gaps and flushes.",
    .examples = {{"Why did order 42 not close?", "knell inspect order:42"},
                 {"Up to 50 carts", "knell inspect 'cart:*' --limit 50"}},
    .run = run_inspect,
};

static void show_live_entry(const json_t *entry)
{
    struct bytes kind = answer_text(entry, "kind");
    if (bytes_equal(kind, BYTES("missed"))) {
        terminal_print(STYLE_WARNING, "%s entries came too fast, and are left out",
                       phrase_count(answer_number(entry, "count")).text);
        return;
    }
    struct buffer text = {0};
    describe_entry(&text, entry);
    struct bytes key = answer_key(entry);
    terminal_print(STYLE_DIM, "%s  ", phrase_time(answer_number(entry, "time_ms")).text);
    terminal_print(terminal_style_of(kind), "%-11s  ", kind.data);
    terminal_print(STYLE_BOLD, "%s  ", key.size > 0 ? key.data : answer_text(entry, "source").data);
    terminal_print(STYLE_PLAIN, "%s", buffer_text(&text));
    buffer_free(&text);
}

static void on_tail_line(struct query *query, struct bytes line)
{
    if (query->invocation->options[OPTION_JSON]) {
        printf("%.*s\n", BYTES_PRINT(line));
        return;
    }
    json_t *entry = answer_parse(line);
    show_live_entry(entry);
    putchar('\n');
    json_decref(entry);
}

static enum exit_status run_tail(const struct invocation *invocation)
{
    struct query query = {invocation, "/api/v1/tail", .on_line = on_tail_line};
    query_add(&query, "match", invocation->arguments[0]);
    query_add_options(&query);
    return query_run(&query);
}

const struct command command_tail = {
    .name = "tail",
    .arguments = "[GLOB]",
    .max_arguments = 1,
    .options = TAKES_CLIENT_OPTIONS | TAKES(OPTION_DESTINATION),
    .summary = "Follow events and their outcomes, live",
    .description = "Prints each event, attempt, cancel, dead letter and gap as it happens, without "
                   "values, until interrupted. It never slows knell down: what it cannot keep up "
                   "with is left out and counted.",
    .examples = {{"Everything", "knell tail"},
                 {"Orders at one destination", "knell tail 'order:*' --destination shop-api"}},
    .run = run_tail,
};
