#pragma once

// Compares the values of a run with those of another model's run, or with expected ones.

#include "onnx_lsp/runtime/observing.h"
#include "onnx_lsp/snapshot/snapshot.h"

namespace onnx_lsp {

/// Finds the partner in `other` of each value of `own`, by name and then by structure. The result has an
/// entry for each value id of `own`, which is null for a value that has no partner.
std::vector<const Value*> pair_values(const Snapshot& own, const Snapshot& other);
/// Finds the one stored scale and zero point of a quantised value. Returns nothing for any other value.
std::optional<Dequantization> dequantization_of(const Snapshot& snapshot, const Value& value);

/// The expected values are kept in a file, so that memory holds no more than one run needs.
class Comparison {
 public:
  /// Keeps its file in `folder`, and records into `results`.
  Comparison(const Snapshot& own, const RunRequest& request, const fs::path& folder, RunResults& results);

  /// Expects the values of a `.npz` file, by their names.
  void expect_arrays(const fs::path& file);
  /// Pairs the values with those of another model, whose run must then be given to `expect`.
  void expect_model(const Snapshot& other);
  void expect(const Value& of_other, const TensorView& tensor);

  /// Compares a value with what is expected of it. One that is made again is compared with its partner's next
  /// time.
  void compare(const Value& value, const TensorView& tensor);
  /// Settles the first difference, and the error that each node adds.
  void finish();

 private:
  /// A tensor in the file.
  struct Kept {
    int dtype;
    std::vector<std::int64_t> shape;
    std::uint64_t offset;
    /// The size in bytes of each element, if they are strings.
    std::vector<size_t> string_sizes;
  };

  struct Pair {
    /// The key of the partner in `kept_`, which is its value id if it is of another model.
    size_t partner = 0;
    Dequantization own;
    Dequantization other;
    /// How often the value has been compared.
    size_t times = 0;
  };

  void keep(size_t key, const TensorView& tensor);
  void compare_elements(const TensorView& tensor, const Kept& expected, const Pair& pair, Gap& gap);
  void compare_strings(const TensorView& tensor, const Kept& expected, Gap& gap);
  std::string_view read_back(std::uint64_t offset, std::uint64_t size);
  void find_added_errors();
  [[nodiscard]] std::string difference_text(const Value& value) const;

  const Snapshot& own_;
  const Snapshot* other_ = nullptr;
  const RunRequest& request_;
  RunResults& results_;
  const fs::path path_;
  ScratchFile file_{path_};
  std::optional<Bytes> reader_;
  absl::flat_hash_map<const Value*, Pair> pairs_;
  absl::flat_hash_map<size_t, std::vector<Kept>> kept_;
};

}  // namespace onnx_lsp
