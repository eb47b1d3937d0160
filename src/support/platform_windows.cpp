#ifdef _WIN32

#include <fcntl.h>
#include <io.h>
#include <windows.h>

#include <cerrno>
#include <clocale>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

#include "onnx_lsp/support/error.h"
#include "onnx_lsp/support/platform.h"

namespace onnx_lsp {
namespace fs = std::filesystem;
namespace {

std::error_code last_error() { return {static_cast<int>(GetLastError()), std::system_category()}; }

/// Opens a file that may still be renamed, replaced or deleted, as any file may on other systems. The C
/// library's own calls forbid that.
HANDLE open_shared(const fs::path& path, DWORD access, DWORD creation) {
  const HANDLE handle =
      CreateFileW(path.c_str(), access, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, nullptr,
                  creation, FILE_ATTRIBUTE_NORMAL, nullptr);
  if (handle == INVALID_HANDLE_VALUE) errno = last_error().default_error_condition().value();
  return handle;
}

std::FILE* stream_of(HANDLE handle, int flags, const char* mode) {
  if (handle == INVALID_HANDLE_VALUE) return nullptr;
  return _fdopen(_open_osfhandle(reinterpret_cast<std::intptr_t>(handle), flags), mode);
}

/// Renames in one step even over a file that is open. Only NTFS can, since Windows 10 version 1607.
bool rename_as_posix_does(const fs::path& from, const fs::path& to) {
  const HANDLE handle = open_shared(from, DELETE, OPEN_EXISTING);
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

}  // namespace

void prepare_process() {
  for (std::FILE* stream : {stdin, stdout}) _setmode(_fileno(stream), _O_BINARY);
  SetConsoleOutputCP(CP_UTF8);
  // Without this locale, `std::filesystem` reads and writes narrow paths in the ANSI code page.
  std::setlocale(LC_CTYPE, ".UTF-8");
}

void prepare_heap(bool /*is_lasting*/) {}

void on_termination(void (*clean_up)()) {
  static const auto chosen = clean_up;
  SetConsoleCtrlHandler(
      [](DWORD) -> BOOL {
        chosen();
        return FALSE;
      },
      TRUE);
}

// A folder cannot be locked, so a mutex that is named after it stands for it.
FolderLock::FolderLock(const fs::path& folder) {
  const std::wstring name = L"onnx-lsp-" + std::to_wstring(fs::hash_value(folder));
  const HANDLE mutex = CreateMutexW(nullptr, FALSE, name.c_str());
  if (mutex != nullptr) WaitForSingleObject(mutex, INFINITE);
  handle_ = reinterpret_cast<std::intptr_t>(mutex);
}

FolderLock::~FolderLock() {
  if (handle_ == 0) return;
  ReleaseMutex(reinterpret_cast<HANDLE>(handle_));
  CloseHandle(reinterpret_cast<HANDLE>(handle_));
}

bool is_terminal(std::FILE* stream) { return _isatty(_fileno(stream)) != 0; }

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

bool write_standard_output(std::string_view bytes) {
  return std::fwrite(bytes.data(), 1, bytes.size(), stdout) == bytes.size() && std::fflush(stdout) == 0;
}

fs::path own_executable() {
  std::wstring path(SHRT_MAX, L'\0');
  path.resize(GetModuleFileNameW(nullptr, path.data(), static_cast<DWORD>(path.size())));
  return path;
}

void* load_symbol(const fs::path& library, const char* name) {
  const HMODULE handle = LoadLibraryExW(library.c_str(), nullptr, LOAD_WITH_ALTERED_SEARCH_PATH);
  const FARPROC symbol = handle != nullptr ? GetProcAddress(handle, name) : nullptr;
  if (symbol == nullptr) throw Error("{}", std::system_category().message(static_cast<int>(GetLastError())));
  return reinterpret_cast<void*>(symbol);
}

// Windows ends no process for memory: it refuses the allocation.
void volunteer_for_memory() {}
// The heap of Windows gives back free pages by itself.
void return_free_memory() {}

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
  if (rename_as_posix_does(from, to) ||
      MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_REPLACE_EXISTING | MOVEFILE_WRITE_THROUGH) != 0)
    return {};
  // On any other file system, a file that is open cannot be replaced, though it can be moved aside.
  const std::error_code refusal = last_error();
  const fs::path aside = fs::path(from) += ".old";
  if (MoveFileExW(to.c_str(), aside.c_str(), 0) == 0) return refusal;
  if (MoveFileExW(from.c_str(), to.c_str(), MOVEFILE_WRITE_THROUGH) == 0) {
    MoveFileExW(aside.c_str(), to.c_str(), 0);
    return refusal;
  }
  DeleteFileW(aside.c_str());
  return {};
}

bool is_writable(const fs::path& path) { return _waccess(path.c_str(), 2) == 0; }
bool sync_file(std::FILE* file) { return _commit(_fileno(file)) == 0; }
// NTFS journals a rename, and has no call to flush a folder.
void sync_folder(const fs::path& /*folder*/) {}

fs::path state_folder() {
  const wchar_t* folder = _wgetenv(L"LOCALAPPDATA");
  return folder != nullptr ? folder : L"";
}

fs::path path_of_uri(std::string_view path) { return path.substr(path.size() > 2 && path[2] == ':' ? 1 : 0); }

}  // namespace onnx_lsp

#endif
