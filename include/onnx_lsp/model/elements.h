#pragma once

// A tensor's elements, whichever field holds them and however its dtype packs them.

#include <onnx/onnx_pb.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace onnx_lsp {

/// 0 for a string or an unknown dtype.
int bit_width(int dtype);
bool is_integer(int dtype);
/// Of any width; complex numbers are not.
bool is_float(int dtype);
bool is_complex(int dtype);

/// Nothing if a dimension is negative, or the count overflows.
std::optional<std::int64_t> element_count(const onnx::TensorProto& tensor);
std::optional<std::uint64_t> byte_size(const onnx::TensorProto& tensor);

/// The tensor with its `raw_data` moved to the field that its dtype uses, which is how ONNX text spells it.
onnx::TensorProto with_typed_data(const onnx::TensorProto& tensor);
/// The data in the layout of `raw_data`.
std::string raw_bytes(const onnx::TensorProto& tensor);

/// The number at `index` of data in the layout of `raw_data`. Complex numbers have none.
double real_at(std::string_view raw, int dtype, size_t index);
/// For an integer or boolean dtype. A UINT64 above the largest INT64 wraps.
std::int64_t integer_at(std::string_view raw, int dtype, size_t index);

/// Sets a tensor's data from its elements. Returns false if its dtype cannot hold one of them.
bool set_elements(onnx::TensorProto& tensor, const std::vector<std::string_view>& numbers);

}  // namespace onnx_lsp
