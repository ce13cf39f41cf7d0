/* emit: writes the API's JSON straight into a buffer, so that an event inside it keeps its exact
 * bytes and a key may hold any. name is the member's, or NULL in an array or at the top. */
#ifndef KNELL_ADMIN_EMIT_H
#define KNELL_ADMIN_EMIT_H
#include "base/buffer.h"
#include "event/event_id.h"

struct text_list;

void emit_name(struct buffer *out, const char *name); /* The caller then appends the value. */
void emit_object(struct buffer *out, const char *name);
void emit_object_end(struct buffer *out);
void emit_line_end(struct buffer *out); /* Ends an object at the top, and its line. */
void emit_array(struct buffer *out, const char *name);
void emit_array_end(struct buffer *out);
/* An array whose items were emitted into a buffer of their own. */
void emit_array_of(struct buffer *out, const char *name, const struct buffer *items);

void emit_null(struct buffer *out, const char *name);
void emit_bool(struct buffer *out, const char *name, bool value);
void emit_integer(struct buffer *out, const char *name, int64_t value);
void emit_time(struct buffer *out, const char *name, int64_t wall_ms); /* null unless positive. */
void emit_bytes(struct buffer *out, const char *name, struct bytes text);
void emit_unless_empty(struct buffer *out, const char *name, struct bytes text); /* Else null. */
void emit_text(struct buffer *out, const char *name, const char *text);          /* May be NULL. */
void emit_texts(struct buffer *out, const char *name, const struct text_list *texts);
void emit_lines(struct buffer *out, const char *name, const char *text); /* As an array. */
void emit_id(struct buffer *out, struct event_id id);                    /* null when zero. */
/* The members `source`, `db` and `key`, with `key_base64` and `key_printable` where they differ. */
void emit_key(struct buffer *out, struct bytes source, int db, struct bytes raw_key);
#endif
