/* terminal: output for people: safe text, colour, tables, quantities and progress. */
#ifndef KNELL_CLI_TERMINAL_H
#define KNELL_CLI_TERMINAL_H
#include "base/buffer.h"

enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_DIM, STYLE_GOOD, STYLE_WARNING, STYLE_BAD };

/* Control characters are escaped, so end lines with putchar or puts. Styles show only on a
 * terminal. */
void terminal_print(enum style style, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void terminal_complain(struct bytes line); /* On standard error, after all that was printed. */
/* Rewrites one line on standard error, if that is a terminal. */
void terminal_progress(const char *format, ...) __attribute__((format(printf, 1, 2)));
void terminal_end_progress(void);
/* For a state of a destination or a key, or a kind of history entry. */
enum style terminal_style_of(struct bytes state);

struct phrase {
    char text[48];
};

struct phrase phrase_count(int64_t count);                      /* 1,234,567 */
struct phrase phrase_size(int64_t bytes);                       /* 1.5 MiB */
struct phrase phrase_duration(double duration_ms);              /* 0.4ms, 12s, 3h 20m */
struct phrase phrase_relative(int64_t wall_ms, int64_t now_ms); /* in 5s, 2m ago */
struct phrase phrase_time(int64_t wall_ms);                     /* Local, to the millisecond. */
const char *phrase_plural(int64_t count);                       /* "" or "s" */

enum { TABLE_MAX_COLUMNS = 10 };

/* Set layout, with a letter for each column: l to align it left, r right. Zero the rest. */
struct table {
    const char *layout;
    const char *indent;
    struct buffer cells;
    size_t cell_count;
    int widths[TABLE_MAX_COLUMNS];
};

void table_headings(struct table *table, const char *const *headings);
void table_cell(struct table *table, enum style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void table_text(struct table *table, enum style style, struct bytes text); /* "-" when empty. */
void table_print(struct table *table);                                     /* And frees it. */
#endif
