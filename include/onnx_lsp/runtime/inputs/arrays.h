#pragma once

// Reads and writes the tensors that users keep in files or type by hand.

#include <span>

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/storage/weights.h"

namespace onnx_lsp {

/// A tensor whose data is somewhere else, in the layout of `raw_data`.
struct TensorView {
  int dtype = 0;
  std::span<const std::int64_t> shape;
  std::string_view data;
  /// The elements of a tensor of strings, which has no `data`. It is null for any other tensor.
  const Repeated<std::string>* strings = nullptr;

  /// Views a tensor that holds its numbers in `raw_data`, as all that these functions give do.
  static TensorView of(const TensorProto& tensor) {
    return {tensor.data_type(), dims_of(tensor), tensor.raw_data(),
            tensor.data_type() == TensorProto::STRING ? &tensor.string_data() : nullptr};
  }
  [[nodiscard]] std::int64_t count() const;
};

/// Spells a dtype and a shape, as in `FLOAT [1, 3]`.
std::string array_type(int dtype, std::span<const std::int64_t> shape);
inline std::string array_type(const TensorProto& tensor) {
  return array_type(tensor.data_type(), dims_of(tensor));
}

/// Quotes the first few of some arrays' names, for a message.
std::string some_names(const std::vector<std::string>& names);

/// Names the `.npy` file of a value. Each character that a file's name may not have becomes an underscore.
std::string array_file_name(std::string_view value);

// Each function below throws `Error`, naming the cause, if it cannot do its work.

/// What heads a `.npy` file, in the format that NumPy specifies in `numpy.lib.format`.
struct NpyHeader {
  /// The number of bytes before the data.
  size_t size = 0;
  int dtype = 0;
  std::vector<std::int64_t> shape;
  /// The number of bytes in an element.
  std::uint64_t width = 0;
  /// Whether the elements are strings with a code point in each 4 bytes.
  bool is_wide = false;
  /// Whether the first index changes fastest.
  bool is_fortran = false;

  /// Throws unless so many bytes of data fit the shape.
  void require_data(std::uint64_t bytes) const;
};
NpyHeader parse_npy_header(std::string_view bytes);
/// Makes a tensor of the data that follows a header.
TensorProto npy_tensor(const NpyHeader& header, std::string data);

/// Reads a `.npy` file, or a serialised `TensorProto` such as `input_0.pb`.
TensorProto read_array(const fs::path& file);
/// Reads a serialised `OptionalProto` of a tensor, which may be empty, or else what `read_array` reads.
std::optional<TensorProto> read_optional_array(const fs::path& file);
/// Reads the arrays of a `.npz` file one at a time, each with its name. An entry whose name `is_wanted`
/// refuses is not read, and may hold anything.
void read_arrays(const fs::path& file, const std::function<bool(std::string_view)>& is_wanted,
                 const std::function<void(TensorProto)>& take);
/// Whether a file starts as a `.npz` file does.
bool holds_arrays(const fs::path& file);
/// Writes a `.npy` file. A dtype that NumPy lacks is written as FLOAT.
void write_array(const fs::path& file, const TensorProto& tensor);

/// A folder of `.npy` files, each of which is named after a value. It is made if it is not there.
class ArrayFolder {
 public:
  explicit ArrayFolder(fs::path path);
  /// Gives the file for one more value. Where two names make one file name, the later gets a number.
  fs::path next_file(std::string_view name);
  /// Returns false, having written nothing, unless the tensor has real numbers of whole bytes.
  bool write(std::string_view name, const TensorProto& tensor);

 private:
  const fs::path path_;
  absl::flat_hash_set<std::string> taken_;
};

/// Reads a number, a quoted string, or nested lists of them such as `[[1, 2], [3, 4]]`, as a tensor of
/// `dtype`.
TensorProto parse_literal(std::string_view text, int dtype);
/// Gives a tensor of numbers in another dtype. An integer that does not fit wraps.
TensorProto converted(const TensorProto& tensor, int dtype);
/// Gives a tensor of numbers in another dtype, and throws unless each element fits that. A float may be
/// rounded to another float, and any other element must stay exactly as it is.
TensorProto converted_safely(const TensorProto& tensor, int dtype);

}  // namespace onnx_lsp
