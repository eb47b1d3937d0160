// Faults in tensors' data, wherever it is kept. No weight is read to find them.

#include <fmt/ranges.h>

#include "onnx_lsp/analysis/checks/checks.h"
#include "onnx_lsp/model/codes/data.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/storage/weights.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

std::optional<std::string> size_fault(const TensorProto& tensor, const std::optional<Reference>& reference) {
  const auto count = element_count(tensor);
  if (!count) return "is not a shape that a tensor can have";
  if (tensor.data_type() == TensorProto::STRING) {
    if (reference || tensor.string_data_size() == *count) return std::nullopt;
    return fmt::format("needs {}, and its data has {}", count_of(*count, "element"),
                       tensor.string_data_size());
  }
  const auto needed = byte_size(tensor);
  const bool is_fixed_width = reference && (reference->field == TensorProto::kRawDataFieldNumber ||
                                            reference->field == TensorProto::kFloatDataFieldNumber ||
                                            reference->field == TensorProto::kDoubleDataFieldNumber);
  if (!needed || (reference && !(is_fixed_width && reference->length))) return std::nullopt;
  const std::uint64_t bytes = reference               ? reference->length.value_or(0)
                              : tensor.has_raw_data() ? tensor.raw_data().size()
                                                      : raw_bytes(tensor).size();
  if (bytes == *needed) return std::nullopt;
  const int width = bit_width(tensor.data_type());
  if (width < 8 || bytes * 8 % width != 0)
    return fmt::format("needs {}, and its data has {}", count_of(*needed, "byte"), bytes);
  return fmt::format("needs {}, and its data has {}", count_of(*count, "element"), bytes * 8 / width);
}

}  // namespace

bool has_tensor_to_check(const NodeProto& node) {
  bool has_one = false;
  for_each_tensor(node, [&](const TensorProto& tensor, const std::string&) {
    const auto reference = find_reference(tensor);
    has_one |= reference ? reference->storage != Storage::Omitted
                         : tensor.data_type() == TensorProto::UNDEFINED || size_fault(tensor, reference);
  });
  return has_one;
}

FileStamps check_tensors(const Index& index, Diagnostics& found) {
  WeightReader weights(index.model());
  absl::flat_hash_set<std::string> causes;
  try {
    std::ignore = weights.base();
  } catch (const Error& error) {
    causes.insert(error.what());
    found.push_back({codes::base_changed, error.what(), {&index.model().proto(), Role::Data}});
  }
  for_each_tensor(index.model(), [&](const TensorProto& tensor, const std::string& name) {
    const Part part{&tensor, Role::Data};
    const auto reference = find_reference(tensor);
    if (reference && reference->storage == Storage::Omitted) return;
    if (tensor.data_type() == TensorProto::UNDEFINED) {
      found.push_back({codes::tensor_data, fmt::format("the tensor {} has no dtype", quote(name)), part});
    } else if (const auto fault = size_fault(tensor, reference)) {
      found.push_back({codes::tensor_data,
                       fmt::format("{} is {} [{}], which {}", quote(name), dtype_name(tensor.data_type()),
                                   fmt::join(tensor.dims(), ", "), *fault),
                       part});
    }
    if (!reference || (reference->storage == Storage::Embedded && index.model().is_binary)) return;
    try {
      weights.probe(tensor);
      const auto doubt = weights.length_doubt(tensor);
      if (doubt && causes.insert(reference->location).second)
        found.push_back({codes::external_data, fmt::format("{}: {}", quote(name), *doubt), part});
    } catch (const Error& error) {
      // One missing file is one fault, however many tensors it held.
      if (causes.insert(error.what()).second)
        found.push_back({codes::external_data, fmt::format("{}: {}", quote(name), error.what()), part});
    }
  });
  return weights.files_sought();
}

}  // namespace onnx_lsp
