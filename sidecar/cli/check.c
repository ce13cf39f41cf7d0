/* check: validates a configuration, and says what each watched Redis needs. */
#include <stdio.h>

#include "admin/emit.h"
#include "base/escape.h"
#include "cli/command.h"
#include "watch/watch.h"

static void describe_watch(struct buffer *out, const struct settings *settings,
                           const struct watch_settings *watch, bool json)
{
    struct buffer flags = {0};
    struct buffer acl = {0};
    watch_describe_needs(settings, watch, &flags, &acl);
    if (json) {
        emit_object(out, NULL);
        emit_text(out, "name", watch->name);
        emit_bytes(out, "flags", buffer_bytes(&flags));
        emit_bytes(out, "acl", buffer_bytes(&acl));
        emit_object_end(out);
    } else {
        buffer_format(out, "\nRedis \"%s\" needs:\n  notify-keyspace-events %s  (%s)\n  ACL ",
                      watch->name, buffer_text(&flags),
                      watch->configure ? "knell adds these where CONFIG is allowed"
                                       : "set these on every master and replica");
        escape_printable(out, buffer_bytes(&acl));
        buffer_add_byte(out, '\n');
    }
    buffer_free(&flags);
    buffer_free(&acl);
}

static void describe_as_text(struct buffer *out, const struct settings *settings)
{
    escape_printable(out, bytes_of(settings->path ? settings->path : "The built-in configuration"));
    buffer_format(out, " is valid: %zu route%s, %zu destination%s.\n", settings->route_count,
                  settings->route_count == 1 ? "" : "s", settings->destination_count,
                  settings->destination_count == 1 ? "" : "s");
    for (size_t i = 0; i < settings->watch_count; i++)
        describe_watch(out, settings, &settings->watches[i], false);
}

static void describe_as_json(struct buffer *out, const struct settings *settings,
                             const char *report)
{
    emit_object(out, NULL);
    emit_bool(out, "valid", settings != NULL);
    emit_lines(out, "errors", report);
    emit_array(out, "redis");
    for (size_t i = 0; settings && i < settings->watch_count; i++)
        describe_watch(out, settings, &settings->watches[i], true);
    emit_array_end(out);
    emit_line_end(out);
}

static enum exit_status run(const struct invocation *invocation)
{
    struct buffer report = {0};
    struct buffer out = {0};
    struct settings *settings = app_load_settings(invocation_find_config(invocation), &report);
    enum exit_status status = settings ? EXIT_DONE : EXIT_USAGE;
    if (invocation->options[OPTION_JSON])
        describe_as_json(&out, settings, buffer_text(&report));
    else if (settings)
        describe_as_text(&out, settings);
    else
        fputs(buffer_text(&report), stderr);
    fputs(buffer_text(&out), stdout);
    settings_release(settings);
    buffer_free(&report);
    buffer_free(&out);
    return status;
}

const struct command command_check = {
    .name = "check",
    .options = TAKES(OPTION_CONFIG) | TAKES(OPTION_JSON),
    .summary = "Validate a configuration",
    .description = "Reports every mistake in the file as FILE:LINE:COLUMN, without touching data "
                   "or the network. For each watched Redis, prints the notification flags and the "
                   "ACL rules that knell needs there.",
    .examples = {{"Check a file before a reload", "knell check -c /etc/knell/knell.yaml"}},
    .run = run,
};
