#include "onnx_lsp/runtime/inputs/array_rows.h"

#include <absl/strings/strip.h>
#include <zip.h>

#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// NumPy itself refuses a header of over 10,000 bytes.
constexpr std::uint64_t longest_npy_header = 16'384;
constexpr std::uint64_t unpacked_at_once = 1 << 18;
constexpr std::uint64_t largest_block_of_rows = 32 << 20;

}  // namespace

/// An array in an archive. One that is compressed can be read only in order, so it is unpacked to a scratch
/// file, as far as it has been asked for.
class ArrayRows::Member {
 public:
  Member(const fs::path& file, size_t position) : archive_(open_archive(file)) {
    if (zip_stat_index(archive_.get(), position, 0, &entry_) == 0)
      stream_.reset(zip_fopen_index(archive_.get(), position, 0));
    if (stream_ == nullptr) throw Error("{}", zip_strerror(archive_.get()));
  }

  [[nodiscard]] std::uint64_t size() const { return entry_.size; }

  std::string read(std::uint64_t offset, std::uint64_t length) {
    if (entry_.comp_method == ZIP_CM_STORE) {
      if (zip_fseek(stream_.get(), static_cast<zip_int64_t>(offset), SEEK_SET) != 0) refuse();
      return read_next(length);
    }
    if (!scratch_) scratch_.emplace();
    while (unpacked_ < offset + length) {
      const std::string piece = read_next(std::min(unpacked_at_once, size() - unpacked_));
      scratch_->reader.reset();
      scratch_->file.append(piece);
      unpacked_ += piece.size();
      // The checksum is compared only when a read meets the end.
      if (char more = 0; unpacked_ == size() && zip_fread(stream_.get(), &more, 1) != 0) refuse();
    }
    if (!scratch_->reader) scratch_->reader = Bytes::of_file(scratch_->path);
    return std::string(scratch_->reader->read(offset, length));
  }

 private:
  struct Scratch {
    Scratch() : path(folder.path() / "array"), file(path) {}

    ScratchFolder folder;
    fs::path path;
    ScratchFile file;
    std::optional<Bytes> reader;
  };

  [[noreturn]] void refuse() const {
    zip_error_t* error = zip_file_get_error(stream_.get());
    throw Error("{}", zip_error_code_zip(error) != ZIP_ER_OK ? zip_error_strerror(error)
                                                             : "an array has not the size that is stated");
  }

  std::string read_next(std::uint64_t length) {
    // Where memory has 32-bit addresses, a size that does not fit must fail, and not wrap.
    std::string bytes(std::min<std::uint64_t>(length, SIZE_MAX), '\0');
    if (zip_fread(stream_.get(), bytes.data(), bytes.size()) != static_cast<zip_int64_t>(length)) refuse();
    return bytes;
  }

  const Archive archive_;
  zip_stat_t entry_{};
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> stream_{nullptr, zip_fclose};
  std::optional<Scratch> scratch_;
  std::uint64_t unpacked_ = 0;
};

Archive open_archive(const fs::path& file) {
  int code = 0;
  Archive archive(zip_open(file.string().c_str(), ZIP_RDONLY, &code), zip_discard);
  if (archive != nullptr) return archive;
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  const std::string cause = zip_error_strerror(&error);
  zip_error_fini(&error);
  throw Error("cannot read {}: {}", quote(file.string()), cause);
}

std::vector<std::string> array_names(const fs::path& file) {
  const Archive archive = open_archive(file);
  std::vector<std::string> names;
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    const char* name = zip_get_name(archive.get(), index, 0);
    names.emplace_back(absl::StripSuffix(name != nullptr ? name : "", ".npy"));
  }
  return names;
}

ArrayRows::ArrayRows(const fs::path& file, std::optional<size_t> position) : file_(file) {
  if (!position) bytes_ = Bytes::of_file(file);
  try {
    if (position) member_ = std::make_unique<Member>(file, *position);
    const std::uint64_t size = member_ ? member_->size() : bytes_->size();
    header_ = parse_npy_header(read(0, std::min(size, longest_npy_header)));
    header_.require_data(size - header_.size);
  } catch (const Error& error) {
    refuse(error);
  }
}

ArrayRows::~ArrayRows() = default;

void ArrayRows::refuse(const Error& error) const {
  throw Error("cannot read {}: {}", quote(file_.string()), error.what());
}

std::string ArrayRows::read(std::uint64_t offset, std::uint64_t length) {
  return member_ ? member_->read(offset, length) : std::string(bytes_->read(offset, length));
}

TensorProto ArrayRows::row(std::int64_t index) {
  NpyHeader header = header_;
  const std::int64_t rows = header.shape.empty() ? 1 : header.shape.front();
  if (!header.shape.empty()) header.shape.erase(header.shape.begin());
  const std::int64_t elements = TensorView{.shape = header.shape}.count();
  const std::uint64_t size = elements * header.width;
  try {
    if (!header.is_fortran || size == 0) return npy_tensor(header, read(header.size + (index * size), size));
    const auto block_rows =
        static_cast<std::int64_t>(std::max<std::uint64_t>(1, largest_block_of_rows / size));
    const std::int64_t start = index - (index % block_rows);
    const std::int64_t count = std::min(block_rows, rows - start);
    if (start != block_start_) {
      block_start_ = -1;
      block_.clear();
      for (std::int64_t at = 0; at < elements; ++at)
        block_ += read(header.size + (((at * rows) + start) * header.width), count * header.width);
      block_start_ = start;
    }
    std::string data;
    for (std::int64_t at = 0; at < elements; ++at)
      data.append(block_, ((at * count) + index - start) * header.width, header.width);
    return npy_tensor(header, std::move(data));
  } catch (const Error& error) {
    refuse(error);
  }
}

}  // namespace onnx_lsp
