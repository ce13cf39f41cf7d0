/* run: the command that starts knell. */
#include "base/log.h"
#include "cli/command.h"

static enum exit_status run_knell(const struct invocation *invocation)
{
    const char *path = invocation_named_config(invocation);
    bool watch_config = invocation->options[OPTION_WATCH_CONFIG];
    if (watch_config && !path)
        return command_fail(EXIT_USAGE, "--watch-config needs a file: name one with -c");
    if (!path && invocation_find_config(invocation))
        log_warning("running the built-in configuration; to use %s, name it with -c",
                    invocation_find_config(invocation));
    return app_run(path, watch_config);
}

const struct command command_run = {
    .name = "run",
    .options = TAKES(OPTION_CONFIG) | TAKES(OPTION_WATCH_CONFIG),
    .summary = "Run knell",
    .description = "Runs in the foreground until SIGTERM or SIGINT. With no file named, it serves "
                   "the embedded keyspace on 127.0.0.1:6399, keeps its data in ./knell-data and "
                   "prints every expiry on standard output.",
    .examples = {{"Try it out", "knell run"},
                 {"Follow a file that may change", "knell run -c knell.yaml --watch-config"}},
    .run = run_knell,
};
