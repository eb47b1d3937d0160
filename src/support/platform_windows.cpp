#ifdef _WIN32

#include <absl/strings/strip.h>
#include <aclapi.h>
#include <fcntl.h>
#include <io.h>
#include <windows.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "onnx_lsp/support/error.h"
#include "onnx_lsp/support/paths.h"
#include "onnx_lsp/support/platform.h"

namespace onnx_lsp {
namespace {

std::error_code windows_error() { return {static_cast<int>(GetLastError()), std::system_category()}; }

/// Opens a file that may still be renamed, replaced or deleted, as any file may on other systems. The C
/// library's own calls forbid that.
HANDLE open_shared(const fs::path& path, DWORD access, DWORD creation, DWORD flags = FILE_ATTRIBUTE_NORMAL) {
  const HANDLE handle =
      CreateFileW(path.c_str(), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
                  creation, flags, nullptr);
  if (handle == INVALID_HANDLE_VALUE) errno = windows_error().default_error_condition().value();
  return handle;
}

std::FILE* stream_of(HANDLE handle, int flags, const char* mode) {
  if (handle == INVALID_HANDLE_VALUE) return nullptr;
  return _fdopen(_open_osfhandle(reinterpret_cast<std::intptr_t>(handle), flags), mode);
}

/// Renames in one step even over a file that is open. Only NTFS can, since Windows 10 version 1607.
bool rename_as_posix_does(const fs::path& from, const fs::path& to) {
  // A symbolic link is renamed itself, and not the file that it leads to.
  const HANDLE handle = open_shared(from, DELETE, OPEN_EXISTING, FILE_FLAG_OPEN_REPARSE_POINT);
  if (handle == INVALID_HANDLE_VALUE) return false;
  const std::wstring name = fs::absolute(to).make_preferred().native();
  std::vector<std::byte> memory(sizeof(FILE_RENAME_INFO) + (name.size() * sizeof(wchar_t)));
  auto* info = reinterpret_cast<FILE_RENAME_INFO*>(memory.data());
  // These are FILE_RENAME_FLAG_REPLACE_IF_EXISTS and FILE_RENAME_FLAG_POSIX_SEMANTICS. They go in the first
  // field, which only newer headers call `Flags`.
  constexpr DWORD flags = 0x1 | 0x2;
  std::memcpy(memory.data(), &flags, sizeof flags);
  info->FileNameLength = static_cast<DWORD>(name.size() * sizeof(wchar_t));
  std::memcpy(memory.data() + offsetof(FILE_RENAME_INFO, FileName), name.data(), info->FileNameLength);
  const bool is_done =
      SetFileInformationByHandle(handle, FileRenameInfoEx, info, static_cast<DWORD>(memory.size())) != 0;
  CloseHandle(handle);
  return is_done;
}

std::error_code try_to_move_over(const fs::path& from, const fs::path& to, const fs::path& aside) {
  if (rename_as_posix_does(from, to) ||
      MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH) != 0)
    return {};
  // On any other file system, a file that is open cannot be replaced, though it can be moved aside.
  if (GetLastError() != ERROR_ACCESS_DENIED || MoveFileExW(to.c_str(), aside.c_str(), 0) == 0 ||
      MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_WRITE_THROUGH) == 0)
    return windows_error();
  return {};
}

}  // namespace

void prepare_process() {
  for (std::FILE* stream : {stdin, stdout, stderr}) _setmode(_fileno(stream), _O_BINARY);
  // A crash of the runner must end it, and not leave it waiting behind a dialog.
  SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
}

// Any other way out stops the other threads and then runs each DLL's clean-up, which may wait for a lock of
// theirs.
void end_process(int code) {
  TerminateProcess(GetCurrentProcess(), code);
  std::_Exit(code);
}

std::string words_for(const std::error_code& error) {
  if (error == std::error_code(ERROR_SHARING_VIOLATION, std::system_category()))
    return "another program has it open";
  return std::string(absl::StripSuffix(error.default_error_condition().message(), "."));
}

void on_termination(void (*clean_up)()) {
  static const auto chosen = clean_up;
  SetConsoleCtrlHandler(
      [](DWORD) -> BOOL {
        chosen();
        end_process(static_cast<int>(STATUS_CONTROL_C_EXIT));
      },
      TRUE);
}

// A folder cannot be locked, so a mutex that is named after it stands for it.
FolderLock::FolderLock(const fs::path& folder) {
  const std::wstring name =
      L"onnx-lsp-" + std::to_wstring(std::hash<std::string>()(comparable(resolved_or_empty(folder))));
  const HANDLE mutex = CreateMutexW(nullptr, FALSE, name.c_str());
  if (mutex != nullptr) WaitForSingleObject(mutex, INFINITE);
  handle_ = reinterpret_cast<std::intptr_t>(mutex);
}

FolderLock::~FolderLock() {
  if (handle_ == 0) return;
  ReleaseMutex(reinterpret_cast<HANDLE>(handle_));
  CloseHandle(reinterpret_cast<HANDLE>(handle_));
}

// A console shows escape sequences as they are until it is told to obey them.
bool is_terminal(std::FILE* stream) {
  const auto handle = reinterpret_cast<HANDLE>(_get_osfhandle(_fileno(stream)));
  DWORD mode = 0;
  return GetConsoleMode(handle, &mode) != 0 &&
         SetConsoleMode(handle, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
}

bool is_process_alive(int process) {
  const HANDLE handle = OpenProcess(SYNCHRONIZE, FALSE, process);
  if (handle == nullptr) return GetLastError() != ERROR_INVALID_PARAMETER;
  const bool is_alive = WaitForSingleObject(handle, 0) == WAIT_TIMEOUT;
  CloseHandle(handle);
  return is_alive;
}

size_t read_standard_input(std::span<char> buffer) {
  const int size = _read(0, buffer.data(), static_cast<unsigned>(buffer.size()));
  return size < 0 ? 0 : size;
}

static std::FILE* standard_output = stdout;

void reserve_standard_output() {
  standard_output = _fdopen(_dup(_fileno(stdout)), "wb");
  _dup2(_fileno(stderr), _fileno(stdout));
}

bool write_standard_output(std::string_view bytes) {
  try {
    // To a console, this writes UTF-16, which shows rightly whatever the console's code page is.
    fmt::print(standard_output, "{}", bytes);
    if (std::fflush(standard_output) == 0) return true;
  } catch (const std::system_error& error) {
    errno = error.code().value();
  }
  if (_doserrno == ERROR_NO_DATA || _doserrno == ERROR_PIPE_NOT_CONNECTED) errno = EPIPE;
  return false;
}

fs::path own_executable() {
  std::wstring path(SHRT_MAX, L'\0');
  path.resize(GetModuleFileNameW(nullptr, path.data(), static_cast<DWORD>(path.size())));
  return path;
}

void* load_symbol(const fs::path& library, const char* name) {
  // What the library needs is sought beside it and on PATH. That takes a path with no forward slash.
  const HMODULE handle =
      LoadLibraryExW(fs::path(library).make_preferred().c_str(), nullptr, LOAD_WITH_ALTERED_SEARCH_PATH);
  const FARPROC symbol = handle != nullptr ? GetProcAddress(handle, name) : nullptr;
  const std::error_code error = windows_error();
  if (handle == nullptr && error.value() == ERROR_MOD_NOT_FOUND && fs::exists(library))
    throw Error("{} needs a DLL that is missing, most likely of Microsoft's Visual C++ Redistributable",
                library.string());
  if (symbol == nullptr) throw Error("{}: {}", library.string(), words_for(error));
  return reinterpret_cast<void*>(symbol);
}

std::string_view crash_of(int status) {
  switch (static_cast<DWORD>(status)) {
    case EXCEPTION_ACCESS_VIOLATION: return "an access violation";
    case EXCEPTION_STACK_OVERFLOW: return "a stack overflow";
    case STATUS_STACK_BUFFER_OVERRUN: return "an abort";
    case EXCEPTION_INT_OVERFLOW:
    case EXCEPTION_INT_DIVIDE_BY_ZERO: return "an arithmetic fault, such as a division by zero";
    case EXCEPTION_ILLEGAL_INSTRUCTION: return "an illegal instruction";
    default: return "";
  }
}

// Windows ends no process for memory: it refuses the allocation.
void volunteer_for_memory() {}

// The drivers of some virtual drives cannot give the name of a file that is open.
fs::path follow_links(const fs::path& path, std::error_code& error) {
  const fs::path found = fs::weakly_canonical(path, error);
  const bool has_failed = static_cast<bool>(error);
  const fs::path whole = fs::absolute(path, error).lexically_normal();
  if (has_failed) return whole;
  if (!is_on_another_host(found, whole)) return found;
  // A drive that is mapped to a share keeps its letter, so that a text may name a model on it.
  std::error_code ignored;
  const fs::path below = found.lexically_relative(fs::canonical(whole.root_path(), ignored));
  return below.empty() || *below.begin() == ".." ? found : (whole.root_path() / below).lexically_normal();
}

std::string comparable(const fs::path& path) {
  std::wstring name = path.native();
  const int size = static_cast<int>(name.size());
  LCMapStringEx(LOCALE_NAME_INVARIANT, LCMAP_LOWERCASE, name.data(), size, name.data(), size, nullptr,
                nullptr, 0);
  return fs::path(name).generic_string();
}

std::string plain_argument(std::string_view argument) {
  if (absl::ConsumePrefix(&argument, R"(\\?\UNC\)")) return fmt::format(R"(\\{})", argument);
  return std::string(absl::StripPrefix(argument, R"(\\?\)"));
}

bool is_reserved_name(const fs::path& path) {
  std::wstring full(MAX_PATH, L'\0');
  GetFullPathNameW(path.c_str(), MAX_PATH, full.data(), nullptr);
  return full.starts_with(LR"(\\.\)");
}

std::FILE* open_file(const fs::path& path) {
  return stream_of(open_shared(path, GENERIC_READ, OPEN_EXISTING), _O_RDONLY, "rb");
}

std::FILE* create_file(const fs::path& path, bool may_exist) {
  return stream_of(open_shared(path, GENERIC_WRITE, may_exist ? CREATE_ALWAYS : CREATE_NEW), 0, "wb");
}

std::int64_t size_of_file(std::FILE* file) { return _filelengthi64(_fileno(file)); }

bool read_at(std::FILE* file, std::uint64_t offset, std::span<char> buffer) {
  return _fseeki64(file, static_cast<std::int64_t>(offset), SEEK_SET) == 0 &&
         std::fread(buffer.data(), 1, buffer.size(), file) == buffer.size();
}

std::error_code move_over(const fs::path& from, const fs::path& to) {
  // A virus scanner or an indexer often holds a file for a moment after it has been written.
  constexpr int attempts = 20;
  const fs::path aside = fs::path(from) += ".old";
  for (int attempt = 1;; ++attempt, Sleep(50)) {
    const std::error_code error = try_to_move_over(from, to, aside);
    const bool is_held = error.value() == ERROR_SHARING_VIOLATION || error.value() == ERROR_ACCESS_DENIED;
    if (is_held && attempt < attempts) continue;
    if (!is_present(aside)) return error;
    if (!error) DeleteFileW(aside.c_str());
    if (error && MoveFileExW(aside.c_str(), to.c_str(), 0) == 0)
      throw Error("cannot write {0}: {1}; rename {2} back to {0}", to.string(), words_for(error),
                  aside.string());
    return error;
  }
}

void copy_access_list(const fs::path& from, const fs::path& to) {
  ACL* list = nullptr;
  PSECURITY_DESCRIPTOR descriptor = nullptr;
  // A file system that has no such lists fails here.
  if (GetNamedSecurityInfoW(from.c_str(), SE_FILE_OBJECT, DACL_SECURITY_INFORMATION, nullptr, nullptr, &list,
                            nullptr, &descriptor) != ERROR_SUCCESS)
    return;
  SECURITY_DESCRIPTOR_CONTROL control = 0;
  DWORD revision = 0;
  GetSecurityDescriptorControl(descriptor, &control, &revision);
  const DWORD inheritance = (control & SE_DACL_PROTECTED) != 0 ? PROTECTED_DACL_SECURITY_INFORMATION
                                                               : UNPROTECTED_DACL_SECURITY_INFORMATION;
  SetNamedSecurityInfoW(std::wstring(to.native()).data(), SE_FILE_OBJECT,
                        DACL_SECURITY_INFORMATION | inheritance, nullptr, nullptr, list, nullptr);
  LocalFree(descriptor);
}

bool is_writable(const fs::path& path) { return _waccess(path.c_str(), 2) == 0; }
bool sync_file(std::FILE* file) { return _commit(_fileno(file)) == 0; }
// NTFS journals a rename, and has no call to flush a folder.
void sync_folder(const fs::path& /*folder*/) {}

fs::path state_folder() {
  for (const wchar_t* variable : {L"XDG_STATE_HOME", L"LOCALAPPDATA"}) {
    if (const wchar_t* folder = _wgetenv(variable)) return folder;
  }
  return {};
}

fs::path path_of_uri(std::string_view path) { return path.substr(path.size() > 2 && path[2] == ':' ? 1 : 0); }

}  // namespace onnx_lsp

#endif
