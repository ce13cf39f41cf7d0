#include "cli/phrase.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "base/memory.h"

static struct phrase __attribute__((format(printf, 1, 2))) phrase_of(const char *format, ...)
{
    struct phrase phrase;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase.text, sizeof phrase.text, format, arguments);
    va_end(arguments);
    return phrase;
}

struct phrase phrase_count(int64_t count)
{
    if (count < 1000)
        return phrase_of("%" PRId64, count);
    return phrase_of("%s,%03d", phrase_count(count / 1000).text, (int)(count % 1000));
}

struct phrase phrase_size(int64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 1024 && unit + 1 < ARRAY_COUNT(units); unit++)
        size /= 1024;
    return phrase_of("%.*f %s", unit > 0 && size < 100, size, units[unit]);
}

struct phrase phrase_duration(double duration_ms)
{
    static const struct {
        int64_t seconds;
        char letter;
    } units[] = {{86400, 'd'}, {3600, 'h'}, {60, 'm'}, {1, 's'}};
    int64_t seconds = (int64_t)(duration_ms / 1000);
    if (seconds < 1)
        return phrase_of("%.*fms", duration_ms < 10, duration_ms);
    if (seconds < 60)
        return phrase_of("%.*fs", seconds < 10,
                         seconds < 10 ? duration_ms / 1000 : (double)seconds);
    size_t unit = 0;
    while (seconds < units[unit].seconds)
        unit++;
    int64_t rest = seconds % units[unit].seconds / units[unit + 1].seconds;
    struct phrase whole =
        phrase_of("%" PRId64 "%c", seconds / units[unit].seconds, units[unit].letter);
    return rest > 0 ? phrase_of("%s %" PRId64 "%c", whole.text, rest, units[unit + 1].letter)
                    : whole;
}

struct phrase phrase_relative(int64_t wall_ms, int64_t now_ms)
{
    if (wall_ms > now_ms)
        return phrase_of("in %s", phrase_duration((double)(wall_ms - now_ms)).text);
    return phrase_of("%s ago", phrase_duration((double)(now_ms - wall_ms)).text);
}

struct phrase phrase_time(int64_t wall_ms)
{
    time_t seconds = wall_ms / 1000;
    struct tm local = {0};
    struct phrase date = {""};
    if (localtime_r(&seconds, &local))
        strftime(date.text, sizeof date.text, "%Y-%m-%d %H:%M:%S", &local);
    return phrase_of("%s.%03d", date.text, (int)(wall_ms % 1000));
}

const char *phrase_plural(int64_t count)
{
    return count == 1 ? "" : "s";
}
