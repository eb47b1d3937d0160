// The module's file system holds copies of the client's files. Each call that looks at a file or changes one
// is wrapped here, at the link, so that the worker first brings the copy or the client up to date.

#include <fcntl.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>

#include "browser/host.h"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker needs these names
extern "C" {

int __real___syscall_faccessat(int folder, const char* path, int mode, int flags);
int __real___syscall_lstat64(const char* path, void* status);
int __real___syscall_newfstatat(int folder, const char* path, void* status, int flags);
int __real___syscall_openat(int folder, const char* path, int flags, void* more);
int __real___syscall_renameat(int from_folder, const char* from, int to_folder, const char* to);
int __real___syscall_stat64(const char* path, void* status);
int __real___syscall_unlinkat(int folder, const char* path, int flags);
int __real___wasi_fd_pread(int file, const void* parts, size_t count, std::int64_t offset, size_t* size);
int __real___wasi_fd_read(int file, const void* parts, size_t count, size_t* size);

int __wrap___syscall_faccessat(int folder, const char* path, int mode, int flags) {
  return host_look_at(path, false) ? __real___syscall_faccessat(folder, path, mode, flags) : -EIO;
}

int __wrap___syscall_lstat64(const char* path, void* status) {
  return host_look_at(path, false) ? __real___syscall_lstat64(path, status) : -EIO;
}

int __wrap___syscall_newfstatat(int folder, const char* path, void* status, int flags) {
  return host_look_at(path, false) ? __real___syscall_newfstatat(folder, path, status, flags) : -EIO;
}

int __wrap___syscall_stat64(const char* path, void* status) {
  return host_look_at(path, false) ? __real___syscall_stat64(path, status) : -EIO;
}

int __wrap___syscall_openat(int folder, const char* path, int flags, void* more) {
  return host_look_at(path, (flags & O_DIRECTORY) != 0) ? __real___syscall_openat(folder, path, flags, more)
                                                        : -EIO;
}

int __wrap___syscall_renameat(int from_folder, const char* from, int to_folder, const char* to) {
  return host_rename(from, to) ? __real___syscall_renameat(from_folder, from, to_folder, to) : -EIO;
}

int __wrap___syscall_unlinkat(int folder, const char* path, int flags) {
  return host_remove(path) ? __real___syscall_unlinkat(folder, path, flags) : -EIO;
}

int __wrap___wasi_fd_pread(int file, const void* parts, size_t count, std::int64_t offset, size_t* size) {
  return host_load(file) ? __real___wasi_fd_pread(file, parts, count, offset, size) : EIO;
}

int __wrap___wasi_fd_read(int file, const void* parts, size_t count, size_t* size) {
  return host_load(file) ? __real___wasi_fd_read(file, parts, count, size) : EIO;
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
