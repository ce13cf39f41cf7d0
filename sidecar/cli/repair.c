/* repair: the command that copies what is sound out of a damaged data folder. */
#include "store/repair.h"

#include <stdio.h>
#include <stdlib.h>

#include "admin/emit.h"
#include "base/error.h"
#include "cli/command.h"
#include "cli/phrase.h"
#include "cli/terminal.h"
#include "config/settings.h"

static void print_loss(void *context, const char *what)
{
    (void)context;
    terminal_print(STYLE_BAD, "lost: ");
    terminal_print(STYLE_PLAIN, "%s", what);
    putchar('\n');
}

static void keep_loss(void *context, const char *what)
{
    emit_text(context, NULL, what);
}

static void print_json(const struct repair_result *result, const struct buffer *losses)
{
    struct buffer out = {0};
    emit_object(&out, NULL);
    emit_integer(&out, "records", (int64_t)result->records);
    emit_integer(&out, "backlog_rows", (int64_t)result->backlog_rows);
    emit_array_of(&out, "lost", losses);
    emit_line_end(&out);
    fputs(buffer_text(&out), stdout);
    buffer_free(&out);
}

static void print_summary(const struct repair_result *result, const char *new_dir)
{
    terminal_print(STYLE_PLAIN, "Saved %s journal records and %s backlog rows in %s; %s.",
                   phrase_count((int64_t)result->records).text,
                   phrase_count((int64_t)result->backlog_rows).text, new_dir,
                   result->losses > 0 ? "what is listed above is lost" : "nothing was lost");
    puts("\nNext, point data_dir at that folder, or swap the two, and start knell.");
}

static enum exit_status repair(const char *data_dir, const char *new_dir, bool json)
{
    struct buffer losses = {0};
    struct repair_result result = {0};
    struct error error;
    enum exit_status status = EXIT_DONE;
    if (!repair_run(data_dir, new_dir, json ? keep_loss : print_loss, &losses, &result, &error))
        status = command_fail(EXIT_FAILED, "%s", error.message);
    else if (json)
        print_json(&result, &losses);
    else
        print_summary(&result, new_dir);
    buffer_free(&losses);
    return status;
}

static enum exit_status run_repair(const struct invocation *invocation)
{
    struct buffer report = {0};
    char *data_dir = settings_load_data_dir(invocation_find_config(invocation), &report);
    enum exit_status status =
        data_dir ? repair(data_dir, invocation->arguments[0], invocation->options[OPTION_JSON])
                 : EXIT_USAGE;
    fputs(buffer_text(&report), stderr);
    buffer_free(&report);
    free(data_dir);
    return status;
}

const struct command command_repair = {
    .name = "repair",
    .arguments = "DIR",
    .min_arguments = 1,
    .max_arguments = 1,
    .options = TAKES(OPTION_CONFIG) | TAKES(OPTION_JSON),
    .summary = "Copy what can be saved from a damaged data_dir",
    .description = "While knell is stopped, copies all that is sound in its data_dir into a new or "
                   "empty folder, and lists what could not be saved. The damaged folder is only "
                   "read. It exits 0 when a copy was made, even with losses.",
    .examples = {{"After a start was refused", "knell repair /var/lib/knell.new -c knell.yaml"}},
    .run = run_repair,
};
