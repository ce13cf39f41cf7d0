/* phrase: counts, sizes and times as people read them. No I/O. */
#ifndef KNELL_CLI_PHRASE_H
#define KNELL_CLI_PHRASE_H
#include <stdint.h>

struct phrase {
    char text[48];
};

struct phrase phrase_count(int64_t count);                      /* 1,234,567 */
struct phrase phrase_size(int64_t bytes);                       /* 1.5 MiB */
struct phrase phrase_duration(double duration_ms);              /* 0.4ms, 12s, 3h 20m */
struct phrase phrase_relative(int64_t wall_ms, int64_t now_ms); /* in 5s, 2m ago */
struct phrase phrase_time(int64_t wall_ms);                     /* Local, to the millisecond. */
const char *phrase_plural(int64_t count);                       /* "" or "s" */
#endif
