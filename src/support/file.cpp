#include "onnx_lsp/support/file.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cerrno>
#include <iostream>
#include <mutex>
#include <random>
#include <set>

#include "onnx_lsp/support/error.h"
#include "onnx_lsp/support/file_draft.h"
#include "onnx_lsp/support/fingerprint.h"
#include "onnx_lsp/support/platform.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

constexpr std::uint64_t window_size = 16 << 10;
constexpr std::uint64_t piece_size = 256 << 10;

std::string last_error() { return std::generic_category().message(errno); }

fs::path temporary_beside(const fs::path& file, std::string_view ending) {
  return file.parent_path() / fmt::format(".onnx-lsp-{:08x}.{}", std::random_device()(), ending);
}

struct Unfinished {
  std::recursive_mutex mutex;
  std::set<fs::path> files;
  std::set<fs::path> folders;
};

/// Gives the list of unfinished files. It is never destroyed, since a signal may come while the process ends.
Unfinished& unfinished() {
  static auto* const all = new Unfinished();
  return *all;
}

}  // namespace

Bytes Bytes::of_file(const fs::path& path) {
  std::error_code error;
  const auto status = fs::status(path, error);
  if (error) throw Error("cannot read {}: {}", quote(path.string()), words_for(error));
  if (!fs::is_regular_file(status)) {
    throw Error("cannot read {}: it is {}", quote(path.string()),
                fs::is_directory(status) ? "a folder" : "not a regular file");
  }
  Bytes bytes;
  bytes.file_.reset(open_file(path));
  const std::int64_t size = bytes.file_ ? size_of_file(bytes.file_.get()) : -1;
  if (size < 0) throw Error("cannot read {}: {}", quote(path.string()), last_error());
  bytes.size_ = size;
  return bytes;
}

Bytes Bytes::of_string(std::string bytes) {
  Bytes result;
  result.size_ = bytes.size();
  result.window_ = std::move(bytes);
  return result;
}

std::string_view Bytes::read(std::uint64_t offset, std::uint64_t length) {
  if (offset > size_ || length > size_ - offset) throw Error("the file ends too soon, at byte {}", size_);
  if (length > window_.max_size())
    throw Error("{} bytes are more than this machine can hold at once", length);
  if (offset < window_offset_ || offset + length > window_offset_ + window_.size()) {
    window_offset_ = offset;
    window_.resize(std::min(std::max(length, window_size), size_ - offset));
    if (!read_at(file_.get(), offset, window_)) {
      window_.clear();
      throw Error("the file has changed since it was opened, or can no longer be read");
    }
  }
  return std::string_view(window_).substr(offset - window_offset_, length);
}

void Bytes::stream(std::uint64_t offset, std::uint64_t length, const Sink& take) {
  for (std::uint64_t done = 0; done < length; done += piece_size) {
    take(read(offset + done, std::min(piece_size, length - done)));
  }
}

void FileStamps::add(const fs::path& file) {
  if (!contains(file)) stamps_[file] = {stamp_of(file), resolved_or_empty(file)};
}

bool FileStamps::have_changed() const {
  return std::ranges::any_of(stamps_, [](const auto& entry) {
    return std::pair(stamp_of(entry.first), resolved_or_empty(entry.first)) != entry.second;
  });
}

UnfinishedFile::UnfinishedFile(fs::path path) : path_(std::move(path)) {
  const std::scoped_lock lock(unfinished().mutex);
  unfinished().files.insert(path_);
}

UnfinishedFile::~UnfinishedFile() {
  const std::scoped_lock lock(unfinished().mutex);
  if (unfinished().files.erase(path_) > 0) remove_file(path_);
}

void UnfinishedFile::keep() {
  const std::scoped_lock lock(unfinished().mutex);
  unfinished().files.erase(path_);
}

ScratchFolder::ScratchFolder() {
  const std::scoped_lock lock(unfinished().mutex);
  std::error_code error;
  const fs::path temporary = fs::temp_directory_path(error);
  path_ = fs::absolute(temporary /
                       fmt::format("onnx-lsp-{:08x}{:08x}", std::random_device()(), std::random_device()()));
  if (error || !fs::create_directory(path_, error))
    throw Error("cannot make a temporary folder: {}", words_for(error));
  unfinished().folders.insert(path_);
  fs::permissions(path_, fs::perms::owner_all, error);
}

ScratchFolder::~ScratchFolder() {
  const std::scoped_lock lock(unfinished().mutex);
  if (unfinished().folders.erase(path_) > 0) remove_tree(path_);
}

void remove_unfinished_files() {
  unfinished().mutex.lock();
  std::ranges::for_each(unfinished().files, remove_file);
  std::ranges::for_each(unfinished().folders, remove_tree);
}

void exit_process(int code) {
  remove_unfinished_files();
  end_process(code);
}

FileDraft::FileDraft(fs::path path, Links links) : path_(std::move(path)), target_(fs::absolute(path_)) {
  const auto status = is_reserved_name(path_)    ? fs::file_status(fs::file_type::character)
                      : links == Links::Followed ? fs::status(path_)
                                                 : fs::symlink_status(path_);
  is_stream_ = fs::exists(status) && !fs::is_regular_file(status) && !fs::is_symlink(status);
  if (links == Links::Followed && !is_stream_) {
    target_ = resolved(target_);
    // A link is followed even if its target does not exist yet.
    while (fs::is_symlink(target_)) target_ = resolved(target_.parent_path() / fs::read_symlink(target_));
  }
  draft_ = is_stream_ ? path_ : temporary_beside(target_, "tmp");
  require(!fs::is_regular_file(status) || is_writable(target_));
  // With the lock, no signal comes between making the draft and noting it. Opening a pipe may wait for ever.
  std::unique_lock lock(unfinished().mutex, std::defer_lock);
  if (!is_stream_) lock.lock();
  file_.reset(create_file(draft_, is_stream_));
  require(file_ != nullptr);
  if (!is_stream_) unfinished_.emplace(draft_);
  if (!fs::is_regular_file(status)) return;
  fs::permissions(draft_, status.permissions());
  copy_access_list(target_, draft_);
}

void FileDraft::restrict_like(const FileDraft& other) {
  fs::permissions(draft_,
                  ~fs::status(other.draft_).permissions() & (fs::perms::group_all | fs::perms::others_all),
                  fs::perm_options::remove);
  copy_access_list(other.draft_, draft_);
}

void FileDraft::require(bool succeeded) const {
  if (!succeeded) throw Error("cannot write {}: {}", quote(path_.string()), last_error());
}

void FileDraft::require(const std::error_code& error) const {
  if (error) throw Error("cannot write {}: {}", quote(path_.string()), words_for(error));
}

void FileDraft::write(std::string_view bytes) {
  require(bytes.empty() || std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size());
}

void FileDraft::finish() {
  require(std::fflush(file_.get()) == 0);
  if (is_stream_) return;
  require(sync_file(file_.get()));
  require(std::fclose(file_.release()) == 0);
}

void FileDraft::commit() {
  if (is_stream_) return;
  require(move_over(draft_, target_));
  sync_folder(target_.parent_path());
}

void FileDraft::commit_with(FileDraft& referred) {
  // A signal waits until both files are in place.
  const std::scoped_lock lock(unfinished().mutex);
  // The other file is away while this one is replaced, so after a crash it is missing and never mismatched.
  const fs::path old = temporary_beside(referred.target_, "old");
  const bool has_old = is_present(referred.target_) || is_link(referred.target_);
  if (has_old) referred.require(move_over(referred.target_, old));
  if (const std::error_code error = move_over(draft_, target_)) {
    if (has_old && move_over(old, referred.target_))
      throw Error("cannot write {}: {}; rename {} back to {}", quote(path_.string()), words_for(error),
                  quote(old.string()), quote(referred.path_.string()));
    require(error);
  }
  referred.unfinished_->keep();
  if (const std::error_code error = move_over(referred.draft_, referred.target_))
    throw Error("cannot write {}: {}; rename {} to it", quote(referred.path_.string()), words_for(error),
                quote(referred.draft_.string()));
  sync_folder(target_.parent_path());
  remove_file(old);
}

ScratchFile::ScratchFile(const fs::path& path, bool is_continued)
    : stream_(path, std::ios::binary | (is_continued ? std::ios::app | std::ios::ate : std::ios::trunc)) {}

std::uint64_t ScratchFile::append(std::string_view bytes) {
  return append([&](std::ostream& stream) { stream << bytes; });
}

std::uint64_t ScratchFile::append(const std::function<void(std::ostream&)>& write) {
  const std::streamoff offset = stream_.tellp();
  write(stream_);
  if (!stream_.flush()) throw Error("cannot write into the temporary folder: {}", last_error());
  return offset;
}

std::optional<std::string> start_of_file(const fs::path& path, std::uint64_t most_bytes) {
  try {
    Bytes bytes = Bytes::of_file(path);
    return std::string(bytes.read(0, std::min(most_bytes, bytes.size())));
  } catch (const Error&) {
    return std::nullopt;
  }
}

void read_in_order(const fs::path& path, const std::function<void(std::istream&)>& read) {
  if (path == "-") return read(std::cin);
  std::ifstream file(path, std::ios::binary);
  if (!file) throw Error("cannot read {}: {}", quote(path.string()), last_error());
  read(file);
}

void replace_file(const fs::path& path, const std::function<void(const Sink&)>& write) {
  FileDraft draft(path, FileDraft::Links::Followed);
  write([&](std::string_view bytes) { draft.write(bytes); });
  draft.finish();
  draft.commit();
}

Fingerprint with_bytes(Fingerprint before, std::string_view bytes) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), before);
}

struct Checksum::State {
  XXH3_state_t hash;
};

Checksum::Checksum() : state_(std::make_shared<State>()) { XXH3_64bits_reset(&state_->hash); }
void Checksum::add(std::string_view bytes) { XXH3_64bits_update(&state_->hash, bytes.data(), bytes.size()); }
std::string Checksum::of(std::string_view bytes) {
  Checksum checksum;
  checksum.add(bytes);
  return checksum.text();
}

std::string Checksum::text() const { return fmt::format("{:016x}", XXH3_64bits_digest(&state_->hash)); }

}  // namespace onnx_lsp
