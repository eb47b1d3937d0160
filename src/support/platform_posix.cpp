#ifndef _WIN32

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>

#ifdef __APPLE__
#include <mach-o/dyld.h>
#endif

#include "onnx_lsp/support/error.h"
#include "onnx_lsp/support/platform.h"

namespace onnx_lsp {
namespace {

fs::path folder_in(const char* variable, const char* below = "") {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0' ? fs::path(value) / below : fs::path();
}

bool sync_descriptor(int descriptor) {
#ifdef F_FULLFSYNC
  // On macOS, fsync leaves the bytes in the drive's cache. Some file systems have nothing better.
  if (fcntl(descriptor, F_FULLFSYNC) == 0) return true;
#endif
  return fsync(descriptor) == 0;
}

/// Whether to make a call again after it has failed, once the stream is ready. A parent may give us a stream
/// that does not block.
bool wait_for(int descriptor, short event) {
  pollfd wanted{descriptor, event, 0};
  return errno == EINTR || (errno == EAGAIN && (poll(&wanted, 1, -1) >= 0 || errno == EINTR));
}

}  // namespace

void prepare_process() {
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGPIPE, SIG_IGN);
  // To start the runner, reproc closes each descriptor up to this limit, and it refuses a limit of many
  // millions.
  constexpr rlim_t most_files = 10'240;
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur > most_files) {
    files.rlim_cur = most_files;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

void end_process(int code) { std::_Exit(code); }

std::string words_for(const std::error_code& error) { return error.message(); }

void on_termination(void (*clean_up)()) {
  sigset_t endings;
  sigemptyset(&endings);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    // A signal that the parent has us ignore, as `nohup` does, stays ignored.
    struct sigaction action{};
    if (sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) sigaddset(&endings, signal);
  }
  pthread_sigmask(SIG_BLOCK, &endings, nullptr);
  std::thread([=] {
    int signal = 0;
    if (sigwait(&endings, &signal) != 0) return;
    clean_up();
    // A shell stops its script only if the process dies of the signal itself.
    pthread_sigmask(SIG_UNBLOCK, &endings, nullptr);
    raise(signal);
  }).detach();
}

FolderLock::FolderLock(const fs::path& folder)
    : handle_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  if (handle_ >= 0) flock(static_cast<int>(handle_), LOCK_EX);
}

FolderLock::~FolderLock() {
  if (handle_ >= 0) close(static_cast<int>(handle_));
}

bool is_terminal(std::FILE* stream) { return isatty(fileno(stream)) != 0; }
bool is_process_alive(int process) { return kill(process, 0) == 0 || errno != ESRCH; }

size_t read_standard_input(std::span<char> buffer) {
  while (true) {
    const ssize_t size = read(STDIN_FILENO, buffer.data(), buffer.size());
    if (size >= 0 || !wait_for(STDIN_FILENO, POLLIN)) return size < 0 ? 0 : size;
  }
}

static int standard_output = STDOUT_FILENO;

void reserve_standard_output() {
  standard_output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
  dup2(STDERR_FILENO, STDOUT_FILENO);
}

bool write_standard_output(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t size = write(standard_output, bytes.data(), bytes.size());
    if (size < 0 && !wait_for(standard_output, POLLOUT)) return false;
    bytes.remove_prefix(size < 0 ? 0 : size);
  }
  return true;
}

fs::path own_executable() {
#ifdef __APPLE__
  std::string path(PATH_MAX, '\0');
  auto size = static_cast<std::uint32_t>(path.size());
  _NSGetExecutablePath(path.data(), &size);
  return fs::canonical(path.c_str());
#else
  return fs::read_symlink("/proc/self/exe");
#endif
}

void* load_symbol(const fs::path& library, const char* name) {
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* symbol = handle != nullptr ? dlsym(handle, name) : nullptr;
  if (symbol == nullptr) throw Error("{}", dlerror());
  return symbol;
}

std::string_view crash_of(int status) {
  switch (status - signal_status) {
    case SIGSEGV: return "a segmentation fault";
    case SIGABRT: return "an abort";
    case SIGFPE: return "an arithmetic fault, such as a division by zero";
    case SIGILL: return "an illegal instruction";
    default: return "";
  }
}

void volunteer_for_memory() { std::ofstream("/proc/self/oom_score_adj") << "1000"; }

fs::path follow_links(const fs::path& path, std::error_code& error) {
  return fs::weakly_canonical(path, error);
}
std::string comparable(const fs::path& path) { return path; }
std::string plain_argument(std::string_view argument) { return std::string(argument); }
bool is_reserved_name(const fs::path& /*path*/) { return false; }

std::FILE* open_file(const fs::path& path) { return std::fopen(path.c_str(), "rb"); }

std::FILE* create_file(const fs::path& path, bool may_exist) {
  return std::fopen(path.c_str(), may_exist ? "wb" : "wbx");
}

std::int64_t size_of_file(std::FILE* file) {
  struct stat status{};
  return fstat(fileno(file), &status) == 0 ? status.st_size : -1;
}

bool read_at(std::FILE* file, std::uint64_t offset, std::span<char> buffer) {
  while (!buffer.empty()) {
    // macOS refuses a read of 2 GB or more.
    const ssize_t size = pread(fileno(file), buffer.data(), std::min<size_t>(buffer.size(), INT_MAX),
                               static_cast<off_t>(offset));
    if (size < 0 && errno == EINTR) continue;
    if (size <= 0) return false;
    buffer = buffer.subspan(size);
    offset += size;
  }
  return true;
}

std::error_code move_over(const fs::path& from, const fs::path& to) {
  std::error_code error;
  fs::rename(from, to, error);
  return error;
}

void copy_access_list(const fs::path& /*from*/, const fs::path& /*to*/) {}
bool is_writable(const fs::path& path) { return access(path.c_str(), W_OK) == 0; }
bool sync_file(std::FILE* file) { return sync_descriptor(fileno(file)); }

void sync_folder(const fs::path& folder) {
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY);
  if (descriptor < 0) return;
  sync_descriptor(descriptor);
  close(descriptor);
}

fs::path state_folder() {
  const fs::path chosen = folder_in("XDG_STATE_HOME");
  return chosen.empty() ? folder_in("HOME", ".local/state") : chosen;
}

fs::path path_of_uri(std::string_view path) { return path; }

}  // namespace onnx_lsp

#endif
