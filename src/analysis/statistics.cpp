#include "onnx_lsp/analysis/statistics.h"

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/recast.h"
#include "onnx_lsp/storage/weights.h"

namespace onnx_lsp {
namespace {

constexpr size_t first_shown = 8;

/// The dtype of one number: a complex element is two of them.
int number_dtype(int dtype) {
  return !is_complex(dtype)                ? dtype
         : dtype == TensorProto::COMPLEX64 ? TensorProto::FLOAT
                                           : TensorProto::DOUBLE;
}

/// Compares the first `count` numbers of two pieces of raw data.
void add_distance(std::string_view a, int a_dtype, std::string_view b, int b_dtype, size_t count,
                  Distance& found) {
  if (a_dtype == b_dtype && a == b) return;
  const bool has_floats = is_float(a_dtype) || is_float(b_dtype);
  for (size_t index = 0; index < count; ++index) {
    const double x = real_at(a, a_dtype, index);
    const double y = real_at(b, b_dtype, index);
    // A double cannot tell large integers apart.
    if (has_floats ? (x == y && std::signbit(x) == std::signbit(y)) || (std::isnan(x) && std::isnan(y))
                   : x == y && integer_at(a, a_dtype, index) == integer_at(b, b_dtype, index))
      continue;
    ++found.differing;
    found.largest =
        std::isnan(x - y) ? INFINITY : std::max({found.largest, std::abs(x - y), has_floats ? 0.0 : 1.0});
  }
}

double element(std::string_view raw, int dtype, size_t index) {
  if (!is_complex(dtype)) return real_at(raw, dtype, index);
  const int half = number_dtype(dtype);
  return std::hypot(real_at(raw, half, 2 * index), real_at(raw, half, (2 * index) + 1));
}

}  // namespace

bool has_raw_layout(const TensorProto& tensor) {
  const auto reference = find_reference(tensor);
  return reference && (reference->field == TensorProto::kRawDataFieldNumber ||
                       reference->field == TensorProto::kFloatDataFieldNumber);
}

void stream_elements(WeightReader& weights, const TensorProto& tensor, const Sink& sink) {
  has_raw_layout(tensor) ? weights.stream(tensor, sink) : sink(raw_bytes(weights.load(tensor)));
}

Statistics measure(const Model& model, const TensorProto& tensor, const ShouldStop& should_stop) {
  const int dtype = tensor.data_type();
  if (bit_width(dtype) == 0) throw Error("its elements are not numbers");
  const std::int64_t count = element_count(tensor).value_or(0);
  Statistics found;
  double sum = 0;
  const auto add = [&](std::string_view raw) {
    if (should_stop && should_stop()) throw Cancelled();
    // The last byte of a packed tensor may have room to spare.
    for (size_t index = 0; index < raw.size() * 8 / bit_width(dtype) && found.count < count;
         ++index, ++found.count) {
      const double value = element(raw, dtype, index);
      if (found.first.size() < first_shown) found.first.push_back(value);
      found.nans += std::isnan(value) ? 1 : 0;
      if (std::isnan(value)) continue;
      found.zeros += value == 0 ? 1 : 0;
      found.least = std::min(found.least, value);
      found.greatest = std::max(found.greatest, value);
      sum += value;
    }
  };
  WeightReader weights(model);
  stream_elements(weights, tensor, add);
  if (found.count != count) throw Error("its data does not fill its shape");
  found.mean = sum / static_cast<double>(found.count - found.nans);
  return found;
}

bool are_comparable(const TensorProto& first, const TensorProto& second) {
  return std::ranges::equal(first.dims(), second.dims()) && bit_width(first.data_type()) != 0 &&
         bit_width(second.data_type()) != 0 &&
         is_complex(first.data_type()) == is_complex(second.data_type());
}

Distance distance(WeightReader& first_weights, const TensorProto& first, WeightReader& second_weights,
                  const TensorProto& second) {
  Distance found;
  if (bit_width(first.data_type()) == 0) {
    const auto a = first_weights.load(first).string_data();
    const auto b = second_weights.load(second).string_data();
    for (int at = 0; at < std::max(a.size(), b.size()); ++at)
      found.differing += at >= a.size() || at >= b.size() || a[at] != b[at] ? 1 : 0;
    return found;
  }
  const bool is_in_file = has_raw_layout(second) && !is_recast(second);
  const std::string loaded = is_in_file ? "" : raw_bytes(second_weights.load(second));
  Reference other = find_reference(second).value_or(Reference());
  // Reading by position verifies no checksum, so the second tensor is first streamed once.
  if (!other.checksum.empty()) second_weights.stream(second, [](std::string_view) {});
  Bytes* file = is_in_file ? &second_weights.open(other, second) : nullptr;
  const std::uint64_t size = file != nullptr ? other.length.value_or(0) : loaded.size();
  const int dtype = number_dtype(first.data_type());
  const int other_dtype = number_dtype(second.data_type());
  const std::uint64_t total = element_count(first).value_or(0) * (is_complex(first.data_type()) ? 2 : 1);
  const auto other_bytes = [&](std::uint64_t numbers) {
    return ((numbers * bit_width(other_dtype)) + 7) / 8;
  };
  std::uint64_t first_size = 0;
  // Each piece but the last holds a multiple of eight numbers, so the next starts on a byte in both tensors.
  const auto compare = [&](std::string_view piece) {
    const std::uint64_t done = std::min(total, first_size * 8 / bit_width(dtype));
    const std::uint64_t count = std::min<std::uint64_t>(total - done, piece.size() * 8 / bit_width(dtype));
    first_size += piece.size();
    if (other_bytes(done) + other_bytes(count) > size) return;
    add_distance(piece, dtype,
                 file != nullptr ? file->read(other.offset + other_bytes(done), other_bytes(count))
                                 : std::string_view(loaded).substr(other_bytes(done), other_bytes(count)),
                 other_dtype, count, found);
  };
  stream_elements(first_weights, first, compare);
  const bool are_alike =
      dtype == other_dtype ? first_size == size : first_size == byte_size(first) && size == byte_size(second);
  return are_alike ? found : Distance{element_count(first).value_or(1), INFINITY};
}

}  // namespace onnx_lsp
