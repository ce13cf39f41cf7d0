#include "app/app.h"

#include <event2/event.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "app/file_watch.h"
#include "app/parts.h"
#include "app/supervisor.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"
#include "base/task.h"
#include "destination/orphans.h"
#include "group/group.h"
#include "keyspace/keyspace.h"
#include "outbox/outbox.h"
#include "store/store.h"
#include "watch/watch.h"

enum { DRAIN_POLL_MS = 5, LAST_COMMIT_MS = 2000 };

static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP};

struct app {
    struct parts parts;
    struct supervisor *supervisor;
    struct file_watch *config_watch;
    struct event *signals[ARRAY_COUNT(handled_signals)];
    struct task *drain_task;
    enum { RUNNING, HANDING_OVER, DRAINING, SYNCING } stage;
    int64_t stop_by_ms; /* Monotonic. */
};

static void leave_loop(void *context)
{
    const struct app *app = context;
    event_base_loopexit(app->parts.loop, NULL);
}

static void start_draining(void *context)
{
    struct app *app = context;
    if (app->stage != HANDING_OVER)
        return;
    app->stage = DRAINING;
    watches_stop(app->parts.watches);
    outbox_stop(app->parts.outbox);
    task_run_soon(app->drain_task);
}

static void check_drained(void *context)
{
    struct app *app = context;
    if (app->stage == SYNCING) {
        leave_loop(app);
        return;
    }
    uint64_t in_flight = outbox_in_flight(app->parts.outbox);
    if (clock_monotonic_ms() < app->stop_by_ms && (app->stage == HANDING_OVER || in_flight > 0)) {
        task_run_after(app->drain_task, DRAIN_POLL_MS);
        return;
    }
    start_draining(app);
    task_cancel(app->drain_task);
    if (in_flight > 0)
        log_warning("cutting off %" PRIu64 " deliveries in flight; they will be sent again",
                    in_flight);
    /* The replies that wait for this last commit leave before the loop ends. */
    app->stage = SYNCING;
    store_when_durable(app->parts.store, leave_loop, app);
    task_run_after(app->drain_task, LAST_COMMIT_MS);
}

static void stop(struct app *app)
{
    if (app->stage == SYNCING) {
        leave_loop(app);
    } else if (app->stage != RUNNING) {
        app->stop_by_ms = 0; /* Asked twice. */
    } else {
        log_info("stopping");
        supervisor_tell(app->supervisor, "STOPPING=1");
        app->stage = HANDING_OVER;
        app->stop_by_ms = clock_monotonic_ms() + app->parts.settings->shutdown_timeout_ms;
        admin_stop(app->parts.admin);
        keyspace_stop(app->parts.keyspace);
        groups_stop(app->parts.groups, start_draining, app);
        task_run_after(app->drain_task, DRAIN_POLL_MS);
    }
}

static void reload(void *context)
{
    struct app *app = context;
    if (app->stage != RUNNING)
        return;
    struct buffer report = {0};
    supervisor_tell(app->supervisor, "RELOADING=1");
    parts_reload(&app->parts, &report);
    supervisor_tell(app->supervisor, "READY=1");
    buffer_free(&report);
}

static void on_signal(evutil_socket_t number, short what, void *context)
{
    (void)what;
    if (number == SIGHUP)
        reload(context);
    else
        stop(context);
}

/* Were one closed, the next file opened would take its number and be written to as a log. */
static void occupy_standard_descriptors(void)
{
    int descriptor;
    do {
        descriptor = open("/dev/null", O_RDWR);
    } while (descriptor >= 0 && descriptor <= STDERR_FILENO);
    if (descriptor >= 0)
        close(descriptor);
}

static void prepare_process(struct app *app)
{
    /* A closed peer and a file size limit are errors to handle, not reasons to die. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    for (size_t i = 0; i < ARRAY_COUNT(handled_signals); i++) {
        app->signals[i] = evsignal_new(app->parts.loop, handled_signals[i], on_signal, app);
        evsignal_add(app->signals[i], NULL);
    }
    /* systemd's soft limit is 1,024, far below the clients that are allowed. Programs inherit the
     * raised one: posix_spawn sets no limits, a prlimit afterwards races the program's start, and
     * lowering it for a moment would fail the other threads' sockets and files. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
}

static void announce(const struct app *app)
{
    const struct settings *settings = app->parts.settings;
    log_info("knell " KNELL_VERSION " is ready (keyspace: %s, admin: %s, data: %s)",
             settings->keyspace.enabled ? settings->keyspace.listen : "off", settings->admin.listen,
             settings->data_dir);
    supervisor_tell(app->supervisor, "READY=1");
}

/* The watch begins before the file is read, so that no change falls in between. */
static enum exit_status run(struct app *app, const char *config_path, bool watch_config)
{
    if (watch_config && config_path)
        app->config_watch = file_watch_create(app->parts.loop, config_path, reload, app);
    struct buffer report = {0};
    app->parts.settings = app_load_settings(config_path, &report);
    fputs(buffer_text(&report), stderr);
    buffer_free(&report);
    if (!app->parts.settings)
        return EXIT_USAGE;

    struct error error;
    if (!parts_start(&app->parts, &error)) {
        log_error("%s", error.message);
        return EXIT_FAILED;
    }
    announce(app);
    if (event_base_dispatch(app->parts.loop) == 0)
        return EXIT_DONE;
    log_error("the event loop failed");
    return EXIT_FAILED;
}

enum exit_status app_run(const char *config_path, bool watch_config)
{
    occupy_standard_descriptors();
    struct app app = {.parts.loop = event_base_new()};
    if (!app.parts.loop) {
        log_error("cannot create the event loop");
        return EXIT_FAILED;
    }
    prepare_process(&app);
    app.supervisor = supervisor_create(app.parts.loop);
    app.drain_task = task_create(app.parts.loop, check_drained, &app);
    struct orphans *orphans = orphans_adopt(app.parts.loop);

    enum exit_status status = run(&app, config_path, watch_config);

    parts_destroy(&app.parts);
    orphans_destroy(orphans);
    file_watch_destroy(app.config_watch);
    task_destroy(app.drain_task);
    supervisor_destroy(app.supervisor);
    for (size_t i = 0; i < ARRAY_COUNT(handled_signals); i++)
        event_free(app.signals[i]);
    event_base_free(app.parts.loop);
    return status;
}
