#include "store/joined_writes.h"

#include <pthread.h>
#include <sqlite3.h>
#include <stdalign.h>
#include <sys/param.h>

#include "base/buffer.h"

#define NAME "knell"

enum { MOST_JOINED_BYTES = 120 * 1024 }; /* SQLite's own file system takes less than 128 KiB. */

/* It lies behind SQLite's own file, whose other methods so work unchanged. */
struct joiner {
    sqlite3_io_methods methods; /* First: the file points here. */
    const sqlite3_io_methods *plain;
    sqlite3_int64 offset;
    struct buffer unwritten;
};

static sqlite3_vfs *plain_vfs;

static struct joiner *joiner_of(const sqlite3_file *file)
{
    return (struct joiner *)file->pMethods;
}

static int flush(sqlite3_file *file)
{
    struct joiner *joiner = joiner_of(file);
    int size = (int)joiner->unwritten.size;
    joiner->unwritten.size = 0;
    return size > 0 ? joiner->plain->xWrite(file, joiner->unwritten.data, size, joiner->offset)
                    : SQLITE_OK;
}

static int write_joined(sqlite3_file *file, const void *data, int size, sqlite3_int64 offset)
{
    struct joiner *joiner = joiner_of(file);
    size_t joined = joiner->unwritten.size;
    if (offset != joiner->offset + (sqlite3_int64)joined ||
        joined + (size_t)size > MOST_JOINED_BYTES) {
        int result = flush(file);
        if (result != SQLITE_OK)
            return result;
        joiner->offset = offset;
    }
    buffer_add(&joiner->unwritten, (struct bytes){data, (size_t)size});
    return SQLITE_OK;
}

static int flush_and_read(sqlite3_file *file, void *data, int size, sqlite3_int64 offset)
{
    int result = flush(file);
    return result != SQLITE_OK ? result : joiner_of(file)->plain->xRead(file, data, size, offset);
}

static int flush_and_truncate(sqlite3_file *file, sqlite3_int64 size)
{
    int result = flush(file);
    return result != SQLITE_OK ? result : joiner_of(file)->plain->xTruncate(file, size);
}

static int flush_and_sync(sqlite3_file *file, int flags)
{
    int result = flush(file);
    return result != SQLITE_OK ? result : joiner_of(file)->plain->xSync(file, flags);
}

static int flush_and_measure(sqlite3_file *file, sqlite3_int64 *size)
{
    int result = flush(file);
    return result != SQLITE_OK ? result : joiner_of(file)->plain->xFileSize(file, size);
}

static int flush_and_close(sqlite3_file *file)
{
    struct joiner *joiner = joiner_of(file);
    int result = flush(file);
    buffer_free(&joiner->unwritten);
    int closed = joiner->plain->xClose(file);
    return result != SQLITE_OK ? result : closed;
}

static int joiner_offset(void)
{
    return roundup(plain_vfs->szOsFile, (int)alignof(struct joiner));
}

static int open_file(sqlite3_vfs *vfs, const char *name, sqlite3_file *file, int flags,
                     int *opened_flags)
{
    (void)vfs;
    int result = plain_vfs->xOpen(plain_vfs, name, file, flags, opened_flags);
    if (result != SQLITE_OK || !(flags & (SQLITE_OPEN_MAIN_DB | SQLITE_OPEN_WAL)))
        return result;
    struct joiner *joiner = (struct joiner *)((char *)file + joiner_offset());
    *joiner = (struct joiner){.methods = *file->pMethods, .plain = file->pMethods};
    joiner->methods.iVersion = MIN(joiner->methods.iVersion, 2); /* No reads through a mapping. */
    joiner->methods.xWrite = write_joined;
    joiner->methods.xRead = flush_and_read;
    joiner->methods.xTruncate = flush_and_truncate;
    joiner->methods.xSync = flush_and_sync;
    joiner->methods.xFileSize = flush_and_measure;
    joiner->methods.xClose = flush_and_close;
    file->pMethods = &joiner->methods;
    return SQLITE_OK;
}

static void register_vfs(void)
{
    static sqlite3_vfs vfs;
    plain_vfs = sqlite3_vfs_find(NULL);
    vfs = *plain_vfs;
    vfs.zName = NAME;
    vfs.szOsFile = joiner_offset() + (int)sizeof(struct joiner);
    vfs.xOpen = open_file;
    sqlite3_vfs_register(&vfs, 0);
}

const char *joined_writes_vfs(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_vfs);
    return NAME;
}
