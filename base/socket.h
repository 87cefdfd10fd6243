#pragma once

#include <sys/socket.h>

#include <optional>

#include "base/clock.h"
#include "base/files.h"

namespace headroom {

/// Connects to a unix stream socket, at a path of any length. Nothing, with errno set, if that fails.
std::optional<Fd> connect_unix(const Path& path);

/// Listens at `path`, replacing a socket that was left there. Only its owner can connect until its mode is changed.
Fd listen_unix(const Path& path);

/// Who is at the other end: the process that connected, or the one that listens.
ucred peer_of(const Fd& socket);

/// Makes each later read and write fail with EAGAIN after so long without progress.
void set_timeout(const Fd& socket, Duration timeout);

}  // namespace headroom
