/* control: the endpoints that pause, resume, reload and back up. */
#include "admin/call.h"
#include "admin/endpoints.h"
#include "base/clock.h"
#include "outbox/outbox.h"
#include "store/store.h"

enum { PROGRESS_EVERY_MS = 200 };

static void set_paused(struct call *call, bool paused)
{
    const char *destination = call_text(call, "destination");
    if (!outbox_pause(call->api->subjects.outbox, destination, paused)) {
        call_refuse_destination(call, destination);
        return;
    }
    emit_object(&call->out, NULL);
    emit_text(&call->out, "destination", destination);
    emit_bool(&call->out, "paused", paused);
    emit_line_end(&call->out);
    call_answer_durably(call);
}

void serve_pause(struct call *call)
{
    set_paused(call, true);
}

void serve_resume(struct call *call)
{
    set_paused(call, false);
}

void serve_reload(struct call *call)
{
    const struct admin_subjects *subjects = &call->api->subjects;
    struct buffer report = {0};
    bool reloaded = subjects->reload(subjects->context, &report);
    emit_object(&call->out, NULL);
    emit_bool(&call->out, "reloaded", reloaded);
    if (!reloaded)
        emit_text(&call->out, "error", "the file was refused, and the old configuration stays");
    emit_lines(&call->out, "messages", buffer_text(&report));
    emit_line_end(&call->out);
    buffer_free(&report);
    if (reloaded)
        call_answer_durably(call);
    else
        exchange_answer(call->exchange, STATUS_UNPROCESSABLE, TYPE_JSON, buffer_bytes(&call->out));
}

struct backup {
    int64_t reported_ms;
    bool streaming;
};

static void on_backup_report(void *context, int64_t copied_bytes, int64_t total_bytes,
                             bool finished, const char *failure)
{
    struct call *call = context;
    struct backup *backup = call->state;
    if (failure && !backup->streaming) {
        exchange_refuse(call->exchange, STATUS_CONFLICT, "%s", failure);
        return;
    }
    if (!finished && clock_monotonic_ms() - backup->reported_ms < PROGRESS_EVERY_MS)
        return;
    *backup = (struct backup){clock_monotonic_ms(), true};
    emit_object(&call->out, NULL);
    emit_integer(&call->out, "copied_bytes", copied_bytes);
    emit_integer(&call->out, "total_bytes", total_bytes);
    emit_bool(&call->out, "finished", finished);
    if (failure)
        emit_text(&call->out, "error", failure);
    emit_line_end(&call->out);
    if (finished)
        call_end_stream(call);
    else
        exchange_stream(call->exchange, &call->out);
}

void serve_backup(struct call *call)
{
    const char *folder = call_text(call, "folder");
    if (folder[0] != '/') {
        exchange_refuse(call->exchange, STATUS_BAD_REQUEST,
                        "folder must be an absolute path on knell's machine");
        return;
    }
    struct backup *backup = call_keep(call, sizeof *backup, NULL);
    backup->reported_ms = clock_monotonic_ms();
    store_backup(call->api->subjects.store, folder, on_backup_report, call);
}
