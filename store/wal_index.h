#pragma once

struct sqlite3;

namespace headroom {

/// SQLite writes its WAL's index through a mapping. On a full filesystem that copies on write, such as btrfs, that ends
/// the process with SIGBUS. After this call, the connection fails with SQLITE_IOERR_SHMSIZE instead.
void guard_wal_index(sqlite3* connection);

}  // namespace headroom
