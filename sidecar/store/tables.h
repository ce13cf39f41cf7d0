/* tables: the open store. The store thread's own from writer_start to writer_stop. */
#ifndef KNELL_STORE_TABLES_H
#define KNELL_STORE_TABLES_H
#include "store/ledger.h"

struct folder;

struct tables {
    struct folder *folder;
    struct database *database;
    struct ledger journal;
    struct ledger history;
};
#endif
