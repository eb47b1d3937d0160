#pragma once

// Reads and writes a tensor's elements, whichever field holds them and however its dtype packs them.

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "onnx_lsp/model/protos.h"

namespace onnx_lsp {

/// Gives the number of bits in one element of a dtype, or 0 for a string or an unknown dtype.
int bit_width(int dtype);
bool is_integer(int dtype);
/// Whether the dtype is a float of any width. A complex dtype is not one.
bool is_float(int dtype);
bool is_complex(int dtype);

inline std::span<const std::int64_t> dims_of(const TensorProto& tensor) {
  return {tensor.dims().data(), static_cast<size_t>(tensor.dims_size())};
}

/// Counts a tensor's elements. Returns nothing if a dimension is negative, or the count overflows.
std::optional<std::int64_t> element_count(const TensorProto& tensor);
/// Gives the size of a tensor's data as `raw_data`. Returns nothing for strings, or if the shape has no
/// count.
std::optional<std::uint64_t> byte_size(const TensorProto& tensor);

/// Copies a tensor with its `raw_data` moved to the field that its dtype uses, which is how ONNX text spells
/// it.
TensorProto with_typed_data(const TensorProto& tensor);
/// Gives a tensor's data in the layout of `raw_data`, whichever field holds it.
std::string raw_bytes(const TensorProto& tensor);

/// Reads the number at `index` of data in the layout of `raw_data`. The dtype must not be complex.
double real_at(std::string_view raw, int dtype, size_t index);
/// Reads the integer or boolean at `index` of data in the layout of `raw_data`. A UINT64 above the largest
/// INT64 wraps.
std::int64_t integer_at(std::string_view raw, int dtype, size_t index);

/// Appends a number to a tensor's `raw_data`, rounded to its dtype. The dtype must take whole bytes.
void append_number(TensorProto& tensor, double number);
/// Appends the low bytes of an integer to a tensor's `raw_data`, as many as its dtype takes.
void append_integer(TensorProto& tensor, std::uint64_t bits);

/// Sets a tensor's data from its elements. Returns false if its dtype cannot hold one of them.
bool set_elements(TensorProto& tensor, const std::vector<std::string_view>& numbers);

}  // namespace onnx_lsp
