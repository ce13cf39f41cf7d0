#include "cli/command.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/terminal.h"

const struct command_option command_options[OPTION_COUNT] = {
    [OPTION_CONFIG] = {"config", 'c', "FILE", "The configuration file (default: $KNELL_CONFIG)"},
    [OPTION_WATCH_CONFIG] = {"watch-config", 0, NULL, "Reload whenever the file changes"},
    [OPTION_DESTINATION] = {"destination", 'd', "NAME", "Only this destination"},
    [OPTION_MATCH] = {"match", 'm', "GLOB", "Only keys that match this Redis pattern"},
    [OPTION_ALL] = {"all", 0, NULL, "Every dead letter"},
    [OPTION_FROM] = {"from", 0, "SOURCE", "The key's source: keyspace, or a name under redis"},
    [OPTION_DB] = {"db", 0, "NUMBER", "The key's database"},
    [OPTION_EVENT] = {"event", 0, "NAME", "The notification's name (default: expired)"},
    [OPTION_LIMIT] = {"limit", 'n', "COUNT", "Show at most this many"},
    [OPTION_READY] = {"ready", 0, NULL, "Also fail unless ready to take writes"},
    [OPTION_JSON] = {"json", 0, NULL, "Print JSON"},
    [OPTION_ADMIN] = {"admin", 0, "URL", "Use this admin listener, not the socket in data_dir"},
    [OPTION_TOKEN_FILE] = {"token-file", 0, "FILE",
                           "The token for --admin (default: $KNELL_TOKEN)"},
    [OPTION_HELP] = {"help", 'h', NULL, "Show help"},
};

extern const struct command command_run, command_check, command_route, command_status,
    command_timers, command_inspect, command_tail, command_dead_list, command_dead_replay,
    command_dead_drop, command_pause, command_resume, command_reload, command_send, command_backup,
    command_repair, command_health, command_secret, command_completion, command_manual;

const struct command *const commands[] = {
    &command_run,        &command_check,     &command_route,
    &command_status,     &command_timers,    &command_inspect,
    &command_tail,       &command_dead_list, &command_dead_replay,
    &command_dead_drop,  &command_pause,     &command_resume,
    &command_reload,     &command_send,      &command_backup,
    &command_repair,     &command_health,    &command_secret,
    &command_completion, &command_manual,    NULL,
};

const char *const usual_config_paths[] = {"knell.yaml", "/etc/knell/knell.yaml", NULL};

const char *invocation_named_config(const struct invocation *invocation)
{
    const char *from_environment = getenv("KNELL_CONFIG");
    if (invocation->options[OPTION_CONFIG])
        return invocation->options[OPTION_CONFIG];
    return from_environment && *from_environment ? from_environment : NULL;
}

const char *invocation_find_config(const struct invocation *invocation)
{
    const char *path = invocation_named_config(invocation);
    for (const char *const *usual = usual_config_paths; !path && *usual; usual++)
        if (access(*usual, F_OK) == 0)
            path = *usual;
    return path;
}

bool invocation_read_number(const struct invocation *invocation, enum option_id option, int64_t min,
                            int64_t max, int64_t *number)
{
    const char *text = invocation->options[option];
    if (!text || (bytes_to_integer(bytes_of(text), number) && *number >= min && *number <= max))
        return true;
    command_fail(EXIT_USAGE, "--%s takes a number from %" PRId64 " to %" PRId64 ", not \"%s\"",
                 command_options[option].name, min, max, text);
    return false;
}

enum exit_status command_fail(enum exit_status status, const char *format, ...)
{
    struct buffer message = {0};
    buffer_add_text(&message, "knell: ");
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&message, format, arguments);
    va_end(arguments);
    terminal_complain(buffer_bytes(&message));
    buffer_free(&message);
    return status;
}
