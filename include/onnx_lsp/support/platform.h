#pragma once

#include <cstdint>
#include <cstdio>
#include <span>
#include <string>
#include <string_view>

#include "onnx_lsp/support/paths.h"

namespace onnx_lsp {

// Wraps all that differs between operating systems. A function that fails sets `errno`.

/// Makes the standard streams carry bytes as they are, and a failed write an error and not a signal.
void prepare_process();
/// Sets up the heap, before any other thread starts. A process that lasts wants memory reused, and one that
/// does one task wants it quickly.
void prepare_heap(bool is_long_lived);
/// Calls `clean_up`, on a thread of its own, when the user or the system ends the process, as with Ctrl-C.
/// Call it before any other thread starts.
void on_termination(void (*clean_up)());
/// Ends the process at once, whatever its other threads are doing.
[[noreturn]] void end_process(int code);
/// Says why a call has failed, in the same words on every system where it has the same cause.
std::string words_for(const std::error_code& error);
bool is_terminal(std::FILE* stream);
bool is_process_alive(int process);
/// The status of a process that a signal has ended is this plus the signal's number.
inline constexpr int signal_status = 128;
/// Names the crash that a process's status stands for, as in "an abort". Gives nothing for any other status.
std::string_view crash_of(int status);
/// Waits for some bytes of standard input, and returns how many it read. Returns 0 at the end of the input.
size_t read_standard_input(std::span<char> buffer);
bool write_standard_output(std::string_view bytes);
/// Keeps standard output for `write_standard_output` alone. What any library prints goes to standard error.
void reserve_standard_output();

/// Gives the path of the running executable.
fs::path own_executable();
/// Loads a shared library for good, and gives the address of one of its symbols. Throws `Error` if it cannot.
void* load_symbol(const fs::path& library, const char* name);
/// Asks the system to end this process before any other, if memory runs out.
void volunteer_for_memory();
/// Gives the memory that has been freed back to the system.
void return_free_memory();

/// Gives a path with its links followed, as far as it exists. On a failure, it gives an empty path.
fs::path follow_links(const fs::path& path, std::error_code& error);
/// Spells a path in the letter case in which the system compares it.
std::string comparable(const fs::path& path);
/// Gives a command's argument in a form that `std::filesystem` understands, if it is a path.
std::string plain_argument(std::string_view argument);
/// Whether a name stands for a device in any folder, as NUL does on Windows.
bool is_reserved_name(const fs::path& path);

/// Opens a file for reading, and leaves others free to replace or delete it. Returns null on failure.
std::FILE* open_file(const fs::path& path);
/// Gives the size of an open file in bytes, or -1 on failure.
std::int64_t size_of_file(std::FILE* file);
/// Fills a buffer from a place in an open file. Returns false if the file has too few bytes there.
bool read_at(std::FILE* file, std::uint64_t offset, std::span<char> buffer);
/// Opens a new file for writing, or with `may_exist` any file. Returns null on failure.
std::FILE* create_file(const fs::path& path, bool may_exist);
/// Renames a file over any that has the new name. Whoever has that one open goes on reading its old bytes.
std::error_code move_over(const fs::path& from, const fs::path& to);
/// Lets those who may use one file use another, on a system that keeps a list of them with each file.
void copy_access_list(const fs::path& from, const fs::path& to);
bool is_writable(const fs::path& path);
/// Waits until a file's bytes are on the disk.
bool sync_file(std::FILE* file);
/// Waits until a folder's entries are on the disk.
void sync_folder(const fs::path& folder);
/// Waits until no other process holds the lock of a folder, and holds it until this object is destroyed.
/// Where the file system has no locks, nothing is held.
class FolderLock {
 public:
  explicit FolderLock(const fs::path& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  std::intptr_t handle_;
};

/// Gives the folder where a user's programs keep what should outlive them. It is empty if there is no such
/// place.
fs::path state_folder();
/// Gives the file that the path of a `file:` URI names.
fs::path path_of_uri(std::string_view path);

}  // namespace onnx_lsp
