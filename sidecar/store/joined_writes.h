/* joined_writes: a file system for SQLite that joins adjacent writes until the next sync or read.
 * SQLite makes two system calls for each page of the WAL, which is half the work of a large commit.
 * A write that fails is reported by the call that ends the run, and is dropped. */
#ifndef KNELL_STORE_JOINED_WRITES_H
#define KNELL_STORE_JOINED_WRITES_H

const char *joined_writes_vfs(void); /* Its name, for sqlite3_open_v2. Any thread. */
#endif
