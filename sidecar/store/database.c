#include "store/database.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/error.h"
#include "base/log.h"
#include "base/memory.h"
#include "store/folder.h"
#include "store/joined_writes.h"

/* Exclusive locking comes first, so that SQLite never makes a shared-memory file. */
static const char connection_settings[] = "PRAGMA locking_mode = EXCLUSIVE;"
                                          "PRAGMA secure_delete = OFF;"
                                          "PRAGMA temp_store = MEMORY;"
                                          "PRAGMA cell_size_check = ON;";

/* These read the file. */
static const char file_settings[] = "PRAGMA synchronous = FULL;"
                                    "PRAGMA cache_size = -2048;"
                                    "PRAGMA journal_size_limit = 8388608;";

/* auto_vacuum is ignored unless it comes before the WAL and the first table. */
static const char schema[] =
    "PRAGMA page_size = %d;"
    "PRAGMA auto_vacuum = INCREMENTAL;"
    "PRAGMA journal_mode = WAL;"
    "BEGIN;"
    "CREATE TABLE journal (sequence INTEGER PRIMARY KEY, checksum INTEGER, data BLOB);"
    "CREATE TABLE history (sequence INTEGER PRIMARY KEY, checksum INTEGER, data BLOB);"
    "CREATE TABLE backlog"
    " (number INTEGER PRIMARY KEY, checksum INTEGER, shelf BLOB, rank INTEGER, data BLOB);"
    "CREATE INDEX shelves ON backlog (shelf, rank);"
    "PRAGMA user_version = %d;"
    "COMMIT;";

/* Setting this hook also turns off automatic checkpoints, which would delay a commit's replies. */
static int note_wal_size(void *context, sqlite3 *connection, const char *name, int pages)
{
    (void)connection;
    (void)name;
    struct database *database = context;
    database->wal_bytes = (int64_t)pages * DATABASE_PAGE_BYTES;
    return SQLITE_OK;
}

static bool run_script(struct database *database, const char *sql)
{
    return sqlite3_exec(database->connection, sql, NULL, NULL, NULL) == SQLITE_OK;
}

struct database *database_open(const struct folder *folder, struct error *error)
{
    struct database *database = memory_zeroed(1, sizeof *database);
    /* With a path that starts "./", a folder named "file:…" is not taken for a URI. */
    char *path =
        memory_format("%s%s/" FOLDER_DATABASE, folder->path[0] == '/' ? "" : "./", folder->path);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_EXRESCODE;
    bool opened =
        sqlite3_open_v2(path, &database->connection, flags, joined_writes_vfs()) == SQLITE_OK &&
        sqlite3_db_config(database->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL) ==
            SQLITE_OK &&
        run_script(database, connection_settings);
    free(path);
    if (!opened) {
        database_describe(database, "open", error);
        database_close(database);
        return NULL;
    }
    sqlite3_wal_hook(database->connection, note_wal_size, database);
    return database;
}

static void finalize(void *statement)
{
    sqlite3_finalize(statement);
}

void database_close(struct database *database)
{
    if (!database)
        return;
    map_free(&database->statements, finalize);
    sqlite3_close(database->connection);
    free(database);
}

bool database_is_blank(struct database *database)
{
    return database_integer(database, "SELECT count(*) FROM sqlite_master") == 0;
}

bool database_create_schema(struct database *database, struct error *error)
{
    char *sql = memory_format(schema, DATABASE_PAGE_BYTES, FORMAT_VERSION);
    bool created = run_script(database, sql) || database_describe(database, "create", error);
    free(sql);
    return created;
}

bool database_verify(struct database *database, struct error *error)
{
    if (!run_script(database, file_settings))
        return database_describe(database, "read", error);
    int64_t version = database_integer(database, "PRAGMA user_version");
    if (!folder_check_version(version, error))
        return false;
    if (version != FORMAT_VERSION || sqlite3_db_readonly(database->connection, "main"))
        return error_set(error, FOLDER_DATABASE " is %s",
                         version == FORMAT_VERSION ? "not writable" : "damaged, or not knell's");

    sqlite3_stmt *check = database_statement(database, "PRAGMA quick_check(1)");
    bool sound = sqlite3_step(check) == SQLITE_ROW || database_describe(database, "check", error);
    if (sound && !bytes_equal(database_column(check, 0), BYTES("ok"))) {
        const char *finding = (const char *)sqlite3_column_text(check, 0);
        const char *last_line = strrchr(finding, '\n');
        sound = error_set(error, FOLDER_DATABASE " is damaged: %s",
                          last_line ? last_line + 1 : finding);
    }
    sqlite3_reset(check);
    return sound;
}

void database_keep(struct database *database)
{
    sqlite3_db_config(database->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
}

sqlite3_stmt *database_statement(struct database *database, const char *sql)
{
    sqlite3_stmt *statement = map_get(&database->statements, bytes_of(sql));
    if (!statement && sqlite3_prepare_v3(database->connection, sql, -1, SQLITE_PREPARE_PERSISTENT,
                                         &statement, NULL) == SQLITE_OK)
        map_put(&database->statements, bytes_of(sql), statement);
    return statement;
}

bool database_finish(sqlite3_stmt *statement)
{
    int result = sqlite3_step(statement);
    while (result == SQLITE_ROW)
        result = sqlite3_step(statement);
    sqlite3_reset(statement);
    return result == SQLITE_DONE;
}

bool database_run(struct database *database, const char *sql)
{
    return database_finish(database_statement(database, sql));
}

int64_t database_integer(struct database *database, const char *sql)
{
    sqlite3_stmt *statement = database_statement(database, sql);
    int64_t result =
        sqlite3_step(statement) == SQLITE_ROW ? sqlite3_column_int64(statement, 0) : -1;
    sqlite3_reset(statement);
    return result;
}

void database_bind(sqlite3_stmt *statement, int index, struct bytes blob)
{
    sqlite3_bind_blob64(statement, index, blob.data ? blob.data : "", blob.size, SQLITE_STATIC);
}

struct bytes database_column(sqlite3_stmt *statement, int index)
{
    const char *data = sqlite3_column_blob(statement, index);
    return data ? (struct bytes){data, (size_t)sqlite3_column_bytes(statement, index)} : BYTES("");
}

int64_t database_checksum(struct bytes data, uint64_t seed)
{
    return (int64_t)XXH3_64bits_withSeed(data.data, data.size, seed);
}

/* sqlite3_system_errno is not set when a COMMIT fails, but the WAL's file keeps its own. */
static int wal_errno(const struct database *database)
{
    sqlite3_file *wal = NULL;
    int cause = 0;
    sqlite3_file_control(database->connection, "main", SQLITE_FCNTL_JOURNAL_POINTER, (void *)&wal);
    if (wal && wal->pMethods)
        wal->pMethods->xFileControl(wal, SQLITE_FCNTL_LAST_ERRNO, &cause);
    return cause;
}

bool database_is_full(const struct database *database)
{
    int code = sqlite3_extended_errcode(database->connection);
    return code == SQLITE_FULL ||
           (code == SQLITE_IOERR_WRITE && (sqlite3_system_errno(database->connection) == EDQUOT ||
                                           wal_errno(database) == EDQUOT));
}

bool database_describe(const struct database *database, const char *doing, struct error *error)
{
    int code = sqlite3_extended_errcode(database->connection) & 0xff;
    int cause = sqlite3_system_errno(database->connection);
    if (code == SQLITE_IOERR && cause == 0)
        cause = wal_errno(database);
    error_set(error, "cannot %s " FOLDER_DATABASE ": %s", doing,
              sqlite3_errmsg(database->connection));
    if ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && cause != 0)
        error_set(error, "%s (%s)", error->message, strerror(cause));
    return false;
}

void database_abandon(const struct error *error)
{
    log_error("%s; stopping, since what is on disk is no longer certain. Check the disk, then "
              "start knell again",
              error->message);
    _exit(EXIT_FAILURE);
}
