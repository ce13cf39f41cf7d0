#include "cli/terminal.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <wchar.h>

#include "base/escape.h"
#include "base/memory.h"
#include "base/pack.h"

#define CLEAR_LINE "\r\033[K"

enum { MAX_PADDED_COLUMNS = 60 }; /* One long key must not push every row off the screen. */

static bool is_capable(FILE *stream)
{
    const char *kind = getenv("TERM");
    return isatty(fileno(stream)) && !(kind && strcmp(kind, "dumb") == 0);
}

static bool wants_colour(void)
{
    const char *refusal = getenv("NO_COLOR");
    return is_capable(stdout) && !(refusal && *refusal);
}

static void print_styled(enum style style, struct bytes printable, bool colour)
{
    static const char *const codes[] = {
        [STYLE_BOLD] = "1",     [STYLE_DIM] = "2",  [STYLE_GOOD] = "32",
        [STYLE_WARNING] = "33", [STYLE_BAD] = "31",
    };
    if (colour && codes[style])
        printf("\033[%sm%.*s\033[0m", codes[style], BYTES_PRINT(printable));
    else
        fwrite(printable.data, 1, printable.size, stdout);
}

void terminal_print(enum style style, const char *format, ...)
{
    struct buffer text = {0};
    struct buffer printable = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&text, format, arguments);
    va_end(arguments);
    escape_printable(&printable, buffer_bytes(&text));
    print_styled(style, buffer_bytes(&printable), style != STYLE_PLAIN && wants_colour());
    buffer_free(&printable);
    buffer_free(&text);
}

void terminal_complain(struct bytes line)
{
    struct buffer printable = {0};
    escape_printable(&printable, line);
    fflush(stdout);
    fprintf(stderr, "%s\n", buffer_text(&printable));
    buffer_free(&printable);
}

void terminal_progress(const char *format, ...)
{
    if (!is_capable(stderr))
        return;
    va_list arguments;
    va_start(arguments, format);
    fputs(CLEAR_LINE, stderr);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
}

void terminal_end_progress(void)
{
    if (is_capable(stderr))
        fputs(CLEAR_LINE, stderr);
}

enum style terminal_style_of(struct bytes state)
{
    static const struct {
        const char *state;
        enum style style;
    } styles[] = {
        {"ok", STYLE_GOOD},   {"delivered", STYLE_GOOD}, {"waiting", STYLE_GOOD},
        {"error", STYLE_BAD}, {"down", STYLE_BAD},       {"dead", STYLE_BAD},
        {"gap", STYLE_BAD},   {"fired", STYLE_PLAIN},
    };
    for (size_t i = 0; i < ARRAY_COUNT(styles); i++)
        if (bytes_equal(state, bytes_of(styles[i].state)))
            return styles[i].style;
    return STYLE_WARNING;
}

static int width_of(struct bytes printable)
{
    mbstate_t state = {0};
    int width = 0;
    while (printable.size > 0) {
        wchar_t character = 0;
        size_t size = mbrtowc(&character, printable.data, printable.size, &state);
        bool valid = size > 0 && size <= printable.size;
        width += valid && wcwidth(character) >= 0 ? wcwidth(character) : 1;
        printable = bytes_after(printable, valid ? size : 1);
    }
    return width;
}

static void add_cell(struct table *table, enum style style, struct bytes text)
{
    if (table->cell_count == 0)
        setlocale(LC_CTYPE, "C.UTF-8"); /* For widths: output is UTF-8 whatever the locale. */
    struct buffer printable = {0};
    escape_printable(&printable, text);
    int width = width_of(buffer_bytes(&printable));
    int *widest = &table->widths[table->cell_count++ % strlen(table->layout)];
    if (width > *widest && width <= MAX_PADDED_COLUMNS)
        *widest = width;
    pack_number(&table->cells, style);
    pack_number(&table->cells, (uint64_t)width);
    pack_string(&table->cells, buffer_bytes(&printable));
    buffer_free(&printable);
}

void table_text(struct table *table, enum style style, struct bytes text)
{
    add_cell(table, text.size > 0 ? style : STYLE_DIM, text.size > 0 ? text : BYTES("-"));
}

void table_cell(struct table *table, enum style style, const char *format, ...)
{
    struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&text, format, arguments);
    va_end(arguments);
    add_cell(table, style, buffer_bytes(&text));
    buffer_free(&text);
}

void table_headings(struct table *table, const char *const *headings)
{
    for (size_t i = 0; table->layout[i]; i++)
        add_cell(table, STYLE_BOLD, bytes_of(headings[i]));
}

static void print_row(const struct table *table, struct unpacker *cells, bool colour)
{
    int owed = 0; /* Spaces are put off, so that no line ends in them. */
    fputs(table->indent ? table->indent : "", stdout);
    for (size_t column = 0; table->layout[column]; column++) {
        enum style style = (enum style)unpack_number(cells);
        int padding = table->widths[column] - (int)unpack_number(cells);
        struct bytes text = unpack_string(cells);
        bool right = table->layout[column] == 'r';
        padding = padding > 0 ? padding : 0;
        owed += right ? padding : 0;
        if (text.size > 0) {
            printf("%*s", owed, "");
            print_styled(style, text, colour);
            owed = 0;
        }
        owed += 2 + (right ? 0 : padding);
    }
    putchar('\n');
}

void table_print(struct table *table)
{
    struct unpacker cells = {.rest = buffer_bytes(&table->cells)};
    bool colour = wants_colour();
    while (cells.rest.size > 0)
        print_row(table, &cells, colour);
    buffer_free(&table->cells);
}
