/* control: the commands that pause, resume, reload, send a test event and back up. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "cli/client.h"
#include "cli/phrase.h"
#include "cli/terminal.h"

static void show_pause(const struct invocation *invocation, const json_t *answer)
{
    const char *name = invocation->arguments[0];
    if (answer_flag(answer, "paused"))
        terminal_print(STYLE_PLAIN, "Paused %s. Its events wait until `knell resume %s`.", name,
                       name);
    else
        terminal_print(STYLE_PLAIN, "Resumed %s.", name);
    putchar('\n');
}

static enum exit_status set_paused(const struct invocation *invocation, const char *path)
{
    struct query query = {invocation, path, .posts = true, .timeout_s = QUERY_TIMEOUT_S,
                          .show = show_pause};
    query_add(&query, "destination", invocation->arguments[0]);
    return query_run(&query);
}

static enum exit_status run_pause(const struct invocation *invocation)
{
    return set_paused(invocation, "/api/v1/pause");
}

const struct command command_pause = {
    .name = "pause",
    .arguments = "NAME",
    .min_arguments = 1,
    .max_arguments = 1,
    .options = TAKES_CLIENT_OPTIONS,
    .summary = "Hold a destination's events",
    .description = "Starts no more deliveries to a destination until it is resumed, even after a "
                   "restart. What is in flight finishes. Its events wait on disk, and the time "
                   "does not count towards retry.give_up.",
    .examples = {{"Before maintenance", "knell pause shop-api"}},
    .run = run_pause,
};

static enum exit_status run_resume(const struct invocation *invocation)
{
    return set_paused(invocation, "/api/v1/resume");
}

const struct command command_resume = {
    .name = "resume",
    .arguments = "NAME",
    .min_arguments = 1,
    .max_arguments = 1,
    .options = TAKES_CLIENT_OPTIONS,
    .summary = "Let a paused destination's events go",
    .description = "Delivers what waited for a paused destination, oldest first, and goes on.",
    .examples = {{"After maintenance", "knell resume shop-api"}},
    .run = run_resume,
};

static void show_reload(const struct invocation *invocation, const json_t *answer)
{
    (void)invocation, (void)answer;
    puts("Reloaded.");
}

static enum exit_status run_reload(const struct invocation *invocation)
{
    return query_run(&(struct query){invocation, "/api/v1/reload", .posts = true,
                                     .timeout_s = QUERY_TIMEOUT_S, .show = show_reload});
}

const struct command command_reload = {
    .name = "reload",
    .options = TAKES_CLIENT_OPTIONS,
    .summary = "Read the configuration again",
    .description =
        "Has knell read its own file again, as SIGHUP does, for new routes, destinations "
        "and secrets. A bad file is refused: its errors are printed, the old "
        "configuration stays, and the exit status is 2.",
    .examples = {{"After an edit", "knell reload -c knell.yaml"}},
    .run = run_reload,
};

static void show_answers(const struct invocation *invocation, const json_t *answer)
{
    (void)invocation;
    terminal_print(STYLE_PLAIN, "Sent test event %s by the route %s.",
                   answer_text(json_object_get(answer, "event"), "id").data,
                   answer_text(answer, "route").data);
    putchar('\n');
    struct table table = {.layout = "llrl"};
    table_headings(&table, (const char *[]){"DESTINATION", "OUTCOME", "TOOK", "ANSWER"});
    size_t index;
    const json_t *each;
    json_array_foreach (json_object_get(answer, "answers"), index, each) {
        bool delivered = answer_flag(each, "delivered");
        table_text(&table, STYLE_PLAIN, answer_text(each, "destination"));
        table_cell(&table, delivered ? STYLE_GOOD : STYLE_BAD, delivered ? "delivered" : "failed");
        table_cell(&table, STYLE_PLAIN, "%s",
                   phrase_duration((double)answer_number(each, "took_us") / 1e3).text);
        table_text(&table, STYLE_PLAIN, answer_text(each, "detail"));
    }
    table_print(&table);
}

static enum exit_status judge_answers(const struct invocation *invocation, const json_t *answer)
{
    (void)invocation;
    if (answer_flag(answer, "delivered"))
        return EXIT_DONE;
    return command_fail(EXIT_FAILED, "not every destination took it; a test event is not retried");
}

static enum exit_status run_send(const struct invocation *invocation)
{
    struct query query = {invocation, "/api/v1/send", .posts = true, .show = show_answers,
                          .judge = judge_answers};
    query_add(&query, "key", invocation->arguments[0]);
    query_add(&query, "value", invocation->arguments[1]);
    query_add_options(&query);
    return query_run(&query);
}

const struct command command_send = {
    .name = "send",
    .arguments = "KEY [VALUE]",
    .min_arguments = 1,
    .max_arguments = 2,
    .options = TAKES_CLIENT_OPTIONS | TAKES(OPTION_DESTINATION) | TAKES(OPTION_FROM) |
               TAKES(OPTION_DB) | TAKES(OPTION_EVENT),
    .summary = "Really deliver one test event now",
    .description = "Delivers the event that the key would make to each destination of its route, "
                   "with data.test set to true, and shows each answer. Receivers act on it unless "
                   "they look at that field. It is tried once, even if the destination is paused, "
                   "and nothing is stored.",
    .examples = {{"Try a receiver", "knell send order:42--ORDER '{\"sku\":7}'"}},
    .run = run_send,
};

static void show_backup_progress(struct query *query, struct bytes line)
{
    (void)query;
    json_t *progress = answer_parse(line);
    terminal_progress("%s of %s", phrase_size(answer_number(progress, "copied_bytes")).text,
                      phrase_size(answer_number(progress, "total_bytes")).text);
    json_decref(progress);
}

static void show_backup(const struct invocation *invocation, const json_t *answer)
{
    terminal_print(STYLE_PLAIN, "Copied %s to %s. To restore it, use it as data_dir.",
                   phrase_size(answer_number(answer, "copied_bytes")).text,
                   invocation->arguments[0]);
    putchar('\n');
}

static enum exit_status run_backup(const struct invocation *invocation)
{
    const char *folder = invocation->arguments[0];
    struct query query = {invocation, "/api/v1/backup", .posts = true,
                          .on_line = show_backup_progress, .show = show_backup};
    if (folder[0] == '/' || !folder[0] || invocation->options[OPTION_ADMIN]) {
        query_add(&query, "folder", folder);
        return query_run(&query);
    }
    char *here = getcwd(NULL, 0);
    if (!here)
        return command_fail(EXIT_FAILED, "cannot find the working folder: %s", strerror(errno));
    char *absolute = memory_format("%s/%s", here, folder);
    query_add(&query, "folder", absolute);
    free(absolute);
    free(here);
    return query_run(&query);
}

const struct command command_backup = {
    .name = "backup",
    .arguments = "DIR",
    .min_arguments = 1,
    .max_arguments = 1,
    .options = TAKES_CLIENT_OPTIONS,
    .summary = "Copy the data while knell runs",
    .description = "Has knell write a consistent copy of its data into a new or empty folder, on "
                   "its own machine and as its own user. The folder is itself a valid data_dir. A "
                   "knell that starts on it fires all that it held.",
    .examples = {{"A daily copy", "knell backup /var/lib/knell-backups/$(date +%F)"}},
    .run = run_backup,
};
