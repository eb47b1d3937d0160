#pragma once

// Reads a NumPy array one row at a time, so that it need not fit in memory.

#include "onnx_lsp/runtime/inputs/arrays.h"

struct zip;

namespace onnx_lsp {

/// A `.npz` file that is open for reading.
using Archive = std::unique_ptr<zip, void (*)(zip*)>;
/// Throws `Error`, naming the file, if it is no archive.
Archive open_archive(const fs::path& file);

/// Lists the arrays of a `.npz` file. Throws `Error` if it cannot.
std::vector<std::string> array_names(const fs::path& file);

/// An array in a `.npy` or a `.npz` file. The constructor and `row` throw `Error`, naming the file, if they
/// cannot read it.
class ArrayRows {
 public:
  /// Reads the header of a `.npy` file, or of the array at `position` among those of a `.npz` file.
  ArrayRows(const fs::path& file, std::optional<size_t> position);
  ~ArrayRows();

  [[nodiscard]] const std::vector<std::int64_t>& shape() const { return header_.shape; }
  /// Reads what is at one index of the first axis, without that axis. A scalar is its own only row.
  TensorProto row(std::int64_t index);

 private:
  class Member;

  std::string read(std::uint64_t offset, std::uint64_t length);
  [[noreturn]] void refuse(const Error& error) const;

  const fs::path file_;
  std::optional<Bytes> bytes_;
  std::unique_ptr<Member> member_;
  NpyHeader header_;
  /// In Fortran's order a row is spread over the whole array, so many are read at once, and kept here.
  std::string block_;
  std::int64_t block_start_ = -1;
};

}  // namespace onnx_lsp
