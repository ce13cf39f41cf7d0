/* text_list: writes a setting's list of words in place. */
#ifndef KNELL_TESTS_TEXT_LIST_H
#define KNELL_TESTS_TEXT_LIST_H
#include "base/memory.h"
#include "config/settings.h"

#define LIST(...) \
    ((struct text_list){(const char *[]){__VA_ARGS__}, \
                        ARRAY_COUNT(((const char *[]){__VA_ARGS__}))})
#endif
