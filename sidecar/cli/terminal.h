/* terminal: output for people: safe text, colour, tables and progress. */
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
