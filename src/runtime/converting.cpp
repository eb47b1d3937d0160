// Turns the elements of a tensor from one dtype into another.

#include <cmath>

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/model/narrow_floats.h"
#include "onnx_lsp/runtime/observing.h"
#include "onnx_lsp/support/error.h"

namespace onnx_lsp {
namespace {

/// Whether an element has come through a conversion unchanged, or for two floats, at most rounded.
bool has_survived(const TensorView& from, const TensorView& to, std::int64_t at) {
  if (to.dtype == TensorProto::BOOL && static_cast<unsigned char>(to.data[at]) > 1) return false;
  if (!is_float(from.dtype) && !is_float(to.dtype)) return integer_distance(from, to, at) == 0;
  const double before = real_at(from.data, from.dtype, at);
  const double after = real_at(to.data, to.dtype, at);
  if (is_float(from.dtype) && is_float(to.dtype)) {
    return is_narrow_float(to.dtype) ? fits_narrow_float(before, to.dtype)
                                     : std::isfinite(after) || !std::isfinite(before);
  }
  // A double does not hold every integer of 64 bits, so the integer is compared as it is.
  const TensorView& whole = is_float(from.dtype) ? to : from;
  constexpr double past_int64 = 0x1p63;
  return before == after && before < past_int64 &&
         static_cast<std::int64_t>(before) == integer_at(whole.data, whole.dtype, at);
}

std::string viewed_element_text(const TensorView& tensor, std::int64_t at) {
  if (is_float(tensor.dtype)) return fmt::to_string(real_at(tensor.data, tensor.dtype, at));
  const std::int64_t whole = integer_at(tensor.data, tensor.dtype, at);
  return tensor.dtype == TensorProto::UINT64 ? fmt::to_string(static_cast<std::uint64_t>(whole))
                                             : fmt::to_string(whole);
}

}  // namespace

TensorProto converted(const TensorProto& tensor, int dtype) {
  const int from = tensor.data_type();
  if (dtype == from) return tensor;
  for (const int each : {dtype, from}) {
    if (bit_width(each) < CHAR_BIT || is_complex(each))
      throw Error("{} cannot be turned into {}", dtype_name(from), dtype_name(dtype));
  }
  TensorProto result;
  result.set_data_type(dtype);
  *result.mutable_dims() = tensor.dims();
  result.mutable_raw_data()->reserve(byte_size(result).value_or(0));
  const bool are_whole = !is_float(dtype) && !is_float(from);
  for (std::int64_t at = 0, count = TensorView::of(tensor).count(); at < count; ++at) {
    are_whole ? append_integer(result, integer_at(tensor.raw_data(), from, at))
              : append_number(result, real_at(tensor.raw_data(), from, at));
  }
  return result;
}

TensorProto converted_safely(const TensorProto& tensor, int dtype) {
  TensorProto result = converted(tensor, dtype);
  if (dtype == tensor.data_type()) return result;
  const TensorView from = TensorView::of(tensor);
  const TensorView to = TensorView::of(result);
  for (std::int64_t at = 0, count = from.count(); at < count; ++at) {
    if (!has_survived(from, to, at))
      throw Error("{} cannot hold {}, which is its element {}", dtype_name(dtype),
                  viewed_element_text(from, at), at);
  }
  return result;
}

}  // namespace onnx_lsp
