#include "admin/emit.h"

#include "base/escape.h"
#include "config/settings.h"
#include "event/key_text.h"

void emit_name(struct buffer *out, const char *name)
{
    if (out->size > 0 && !strchr("{[\n", out->data[out->size - 1]))
        buffer_add_byte(out, ',');
    if (!name)
        return;
    buffer_add_byte(out, '"');
    buffer_add_text(out, name);
    buffer_add_text(out, "\":");
}

void emit_object(struct buffer *out, const char *name)
{
    emit_name(out, name);
    buffer_add_byte(out, '{');
}

void emit_object_end(struct buffer *out)
{
    buffer_add_byte(out, '}');
}

void emit_line_end(struct buffer *out)
{
    buffer_add_text(out, "}\n");
}

void emit_array(struct buffer *out, const char *name)
{
    emit_name(out, name);
    buffer_add_byte(out, '[');
}

void emit_array_end(struct buffer *out)
{
    buffer_add_byte(out, ']');
}

void emit_array_of(struct buffer *out, const char *name, const struct buffer *items)
{
    emit_array(out, name);
    buffer_add(out, buffer_bytes(items));
    emit_array_end(out);
}

void emit_null(struct buffer *out, const char *name)
{
    emit_name(out, name);
    buffer_add_text(out, "null");
}

void emit_bool(struct buffer *out, const char *name, bool value)
{
    emit_name(out, name);
    buffer_add_text(out, value ? "true" : "false");
}

void emit_integer(struct buffer *out, const char *name, int64_t value)
{
    emit_name(out, name);
    buffer_add_integer(out, value);
}

void emit_time(struct buffer *out, const char *name, int64_t wall_ms)
{
    if (wall_ms > 0)
        emit_integer(out, name, wall_ms);
    else
        emit_null(out, name);
}

void emit_bytes(struct buffer *out, const char *name, struct bytes text)
{
    emit_name(out, name);
    buffer_add_byte(out, '"');
    escape_json(out, text);
    buffer_add_byte(out, '"');
}

void emit_unless_empty(struct buffer *out, const char *name, struct bytes text)
{
    if (text.size > 0)
        emit_bytes(out, name, text);
    else
        emit_null(out, name);
}

void emit_text(struct buffer *out, const char *name, const char *text)
{
    emit_unless_empty(out, name, bytes_of(text));
}

void emit_texts(struct buffer *out, const char *name, const struct text_list *texts)
{
    emit_array(out, name);
    for (size_t i = 0; i < texts->count; i++)
        emit_text(out, NULL, texts->items[i]);
    emit_array_end(out);
}

void emit_lines(struct buffer *out, const char *name, const char *text)
{
    emit_array(out, name);
    while (*text) {
        size_t size = strcspn(text, "\n");
        emit_bytes(out, NULL, (struct bytes){text, size});
        text += size + (text[size] != '\0');
    }
    emit_array_end(out);
}

void emit_id(struct buffer *out, struct event_id id)
{
    char text[EVENT_ID_TEXT_BYTES] = "";
    if (!event_id_equal(id, (struct event_id){0}))
        event_id_format(id, text);
    emit_text(out, "id", text);
}

void emit_key(struct buffer *out, struct bytes source, int db, struct bytes raw_key)
{
    struct buffer scratch = {0};
    struct buffer printable = {0};
    struct bytes text = key_text_unwrap(raw_key, &scratch);
    emit_bytes(out, "source", source);
    emit_integer(out, "db", db);
    emit_bytes(out, "key", text);
    if (!bytes_equal(text, raw_key) || !escape_is_utf8(text)) {
        emit_name(out, "key_base64");
        buffer_add_byte(out, '"');
        escape_base64(out, raw_key);
        buffer_add_byte(out, '"');
    }
    escape_printable(&printable, text);
    if (!bytes_equal(text, buffer_bytes(&printable)))
        emit_bytes(out, "key_printable", buffer_bytes(&printable));
    buffer_free(&printable);
    buffer_free(&scratch);
}
