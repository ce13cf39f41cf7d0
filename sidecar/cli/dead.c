/* dead: the commands that list, replay and drop dead letters. */
#include "base/clock.h"
#include "cli/client.h"
#include "cli/phrase.h"
#include "cli/terminal.h"

#define SELECTS \
    (TAKES_CLIENT_OPTIONS | TAKES(OPTION_DESTINATION) | TAKES(OPTION_MATCH) | TAKES(OPTION_ALL))

enum { SCREENFUL = 50 };

struct listing {
    struct table table;
    int64_t count;
    bool is_screenful; /* One more than is shown is asked for, to learn whether there are more. */
};

static void add_selection(struct query *query)
{
    for (size_t i = 0; i < query->invocation->argument_count; i++)
        query_add(query, "id", query->invocation->arguments[i]);
    query_add_options(query);
}

static void print_line(struct query *query, struct bytes line)
{
    (void)query;
    fwrite(line.data, 1, line.size, stdout);
    putchar('\n');
}

static void add_row(struct query *query, struct bytes line)
{
    struct listing *listing = query->context;
    struct table *table = &listing->table;
    if (++listing->count > SCREENFUL && listing->is_screenful)
        return;
    if (listing->count == 1)
        table_headings(table,
                       (const char *[]){"ID", "DIED", "DESTINATION", "TRIES", "KEY", "REASON"});
    json_t *letter = answer_parse(line);
    struct bytes error = answer_text(letter, "last_error");
    table_text(table, STYLE_DIM, answer_text(letter, "id"));
    table_cell(table, STYLE_PLAIN, "%s",
               phrase_relative(answer_number(letter, "died_ms"), clock_wall_ms()).text);
    table_text(table, STYLE_PLAIN, answer_text(letter, "destination"));
    table_cell(table, STYLE_PLAIN, "%s", phrase_count(answer_number(letter, "attempts")).text);
    table_text(table, STYLE_BOLD, answer_key(letter));
    table_cell(table, STYLE_PLAIN, "%s%s%s", answer_text(letter, "reason").data,
               error.size > 0 ? ": " : "", error.data);
    json_decref(letter);
}

static enum exit_status run_list(const struct invocation *invocation)
{
    struct query query = {invocation, "/api/v1/dead", .on_line = print_line};
    add_selection(&query);
    if (invocation->options[OPTION_JSON])
        return query_run(&query);

    struct listing listing = {
        .table = {.layout = "lllrll"},
        .is_screenful = !invocation->options[OPTION_ALL] && !invocation->options[OPTION_LIMIT],
    };
    query.on_line = add_row;
    query.context = &listing;
    query_add(&query, "events", "false");
    query_add(&query, "newest_first", "true");
    query_add(&query, "limit", listing.is_screenful ? phrase_count(SCREENFUL + 1).text : NULL);
    enum exit_status status = query_run(&query);
    table_print(&listing.table);
    if (status == EXIT_DONE && listing.count == 0)
        puts("No dead letters.");
    if (listing.count > SCREENFUL && listing.is_screenful)
        printf("These are the newest %d; --all lists every one.\n", SCREENFUL);
    return status;
}

const struct command command_dead_list = {
    .name = "dead list",
    .arguments = "[ID...]",
    .max_arguments = SIZE_MAX,
    .options = SELECTS | TAKES(OPTION_LIMIT),
    .summary = "List dead letters: events that could not be delivered",
    .description = "Lists the newest 50 dead letters with their reason and last error, or with "
                   "--all every one. With --json it prints all that are selected, oldest first and "
                   "one a line, each with its whole event.",
    .examples = {{"See why they died", "knell dead list"},
                 {"Save those of one destination",
                  "knell dead list --destination shop-api --json > dead.jsonl"}},
    .run = run_list,
};

static int64_t count_changed(const json_t *answer)
{
    return answer_number(answer, "replayed") + answer_number(answer, "dropped");
}

static void show_progress(struct query *query, struct bytes line)
{
    (void)query;
    json_t *progress = answer_parse(line);
    terminal_progress("%s so far", phrase_count(count_changed(progress)).text);
    json_decref(progress);
}

static void show_change(const struct invocation *invocation, const json_t *answer)
{
    (void)invocation;
    int64_t count = count_changed(answer);
    printf("%s %s dead letter%s.\n", json_object_get(answer, "replayed") ? "Replayed" : "Dropped",
           phrase_count(count).text, phrase_plural(count));
}

static enum exit_status judge_change(const struct invocation *invocation, const json_t *answer)
{
    if (count_changed(answer) >= (int64_t)invocation->argument_count)
        return EXIT_DONE;
    return command_fail(EXIT_FAILED, "not every id is that of a dead letter%s",
                        json_object_get(answer, "replayed") ? " with somewhere to go" : "");
}

static enum exit_status run_change(const struct invocation *invocation, const char *path)
{
    const char *const *options = invocation->options;
    if (invocation->argument_count == 0 && !options[OPTION_DESTINATION] && !options[OPTION_MATCH] &&
        !options[OPTION_ALL])
        return command_fail(EXIT_USAGE, "say which: by ID, --destination, --match or --all");
    struct query query = {invocation,          path,
                          .posts = true,       .on_line = show_progress,
                          .show = show_change, .judge = judge_change};
    add_selection(&query);
    query_add(&query, "all", options[OPTION_ALL] ? "true" : NULL);
    return query_run(&query);
}

static enum exit_status run_replay(const struct invocation *invocation)
{
    return run_change(invocation, "/api/v1/dead/replay");
}

const struct command command_dead_replay = {
    .name = "dead replay",
    .arguments = "[ID...]",
    .max_arguments = SIZE_MAX,
    .options = SELECTS,
    .summary = "Deliver dead letters again",
    .description = "Puts dead letters back in their destination's queue, with the same ids. One "
                   "that has no destination is routed afresh, and stays dead if no route takes it. "
                   "Every condition that is given must hold.",
    .examples = {{"After mending a receiver", "knell dead replay --destination shop-api"},
                 {"One order", "knell dead replay --match 'order:42--*'"}},
    .run = run_replay,
};

static enum exit_status run_drop(const struct invocation *invocation)
{
    return run_change(invocation, "/api/v1/dead/drop");
}

const struct command command_dead_drop = {
    .name = "dead drop",
    .arguments = "[ID...]",
    .max_arguments = SIZE_MAX,
    .options = SELECTS,
    .summary = "Delete dead letters for good",
    .description = "Deletes dead letters, which cannot be undone. Every condition that is given "
                   "must hold; `knell dead list` with the same ones shows what would go.",
    .examples = {{"Those of test keys", "knell dead drop --match 'test:*'"}},
    .run = run_drop,
};
