/* secret: the command that makes a signing secret. */
#include <errno.h>
#include <stdio.h>
#include <sys/random.h>

#include "base/escape.h"
#include "cli/command.h"

enum { SECRET_BYTES = 32 };

static enum exit_status run_secret(const struct invocation *invocation)
{
    char random[SECRET_BYTES];
    if (getentropy(random, sizeof random) != 0)
        return command_fail(EXIT_FAILED, "cannot get random bytes: %s", strerror(errno));
    struct buffer secret = {0};
    escape_base64(&secret, (struct bytes){random, sizeof random});
    printf(invocation->options[OPTION_JSON] ? "{\"secret\":\"whsec_%s\"}\n" : "whsec_%s\n",
           buffer_text(&secret));
    buffer_free(&secret);
    return EXIT_DONE;
}

const struct command command_secret = {
    .name = "secret",
    .options = TAKES(OPTION_JSON),
    .summary = "Make a new signing secret",
    .description = "Prints 32 random bytes in the form that Standard Webhooks libraries take. Give "
                   "it to an http destination as its secret, and to the receiver.",
    .examples = {{"Keep one for secret_file", "(umask 077; knell secret > hook.secret)"}},
    .run = run_secret,
};
