#include "onnx_lsp/analysis/scaled_statistics.h"

#include <absl/functional/function_ref.h>

#include <numeric>

#include "onnx_lsp/analysis/node_queries.h"
#include "onnx_lsp/model/elements.h"

namespace onnx_lsp {
namespace {

/// A tensor is read in stretches of this many elements, and in no more stretches than that.
constexpr std::int64_t stretch_length = 1 << 12;
constexpr std::int64_t most_stretches = 1 << 10;
constexpr int most_bins = 32;
constexpr int widest_narrow_integer = 16;

/// Calls `take` with the start and the length of stretches that cover `count` elements, or a sample of them.
void for_each_stretch(std::int64_t count, absl::FunctionRef<void(std::int64_t, std::int64_t)> take) {
  const std::int64_t step = std::max(stretch_length, (count + most_stretches - 1) / most_stretches);
  for (std::int64_t at = 0; at < count; at += step) take(at, std::min(stretch_length, count - at));
}

int unpacked_dtype(int bits) {
  return bits == 2 ? TensorProto::UINT2 : bits == 4 ? TensorProto::UINT4 : TensorProto::UINT8;
}

/// Reads the numbers of a tensor by their positions.
class NumberReader {
 public:
  /// With `packed_bits`, the bytes of a UINT8 tensor hold numbers of that width.
  NumberReader(const Model& model, const TensorProto& tensor, int packed_bits)
      : weights_(model),
        dtype_(packed_bits > 0 && tensor.data_type() == TensorProto::UINT8 ? unpacked_dtype(packed_bits)
                                                                           : tensor.data_type()),
        bits_(bit_width(dtype_)) {
    if (bits_ == 0 || is_complex(dtype_)) throw Error("its elements are not real numbers");
    if (has_raw_layout(tensor)) {
      Reference reference = find_reference(tensor).value_or(Reference());
      file_ = &weights_.open(reference, tensor);
      offset_ = reference.offset;
      size_ = reference.length.value_or(0);
    } else {
      loaded_ = raw_bytes(weights_.load(tensor));
      size_ = loaded_.size();
    }
    if (byte_size(tensor) != size_) throw Error("its data does not fill its shape");
    count_ = element_count(tensor).value_or(0) * (bit_width(tensor.data_type()) / bits_);
  }

  [[nodiscard]] int dtype() const { return dtype_; }
  [[nodiscard]] std::int64_t count() const { return count_; }

  /// The position must be below the count.
  double at(std::int64_t position) {
    if (position < first_ || position - first_ >= std::ssize(window_)) fill(position);
    return window_[position - first_];
  }

 private:
  void fill(std::int64_t position) {
    // The window starts on a byte, and holds the scales of a whole row of most weights.
    constexpr std::int64_t least_cached = 1 << 16;
    first_ = count_ <= least_cached ? 0 : position - (position % CHAR_BIT);
    const std::int64_t length =
        count_ <= least_cached ? count_ : std::min(count_ - first_, stretch_length + CHAR_BIT);
    const std::uint64_t begin = first_ * bits_ / CHAR_BIT;
    const std::uint64_t bytes = ((length * bits_) + CHAR_BIT - 1) / CHAR_BIT;
    const std::string_view raw = file_ != nullptr ? file_->read(offset_ + begin, bytes)
                                                  : std::string_view(loaded_).substr(begin, bytes);
    window_.resize(length);
    for (size_t index = 0; index < window_.size(); ++index) window_[index] = real_at(raw, dtype_, index);
  }

  WeightReader weights_;
  const int dtype_;
  const int bits_;
  Bytes* file_ = nullptr;
  std::uint64_t offset_ = 0;
  std::uint64_t size_ = 0;
  std::string loaded_;
  std::int64_t count_ = 0;
  std::int64_t first_ = 0;
  std::vector<double> window_;
};

/// Gives the range of an integer dtype that is narrow enough to be filled, or else an empty one.
Extremes range_of_narrow(int dtype) {
  const int bits = bit_width(dtype);
  if (!is_integer(dtype) || bits > widest_narrow_integer) return {};
  const bool has_sign = real_at("\xFF\xFF", dtype, 0) < 0;
  const double count = std::ldexp(1.0, bits);
  return {has_sign ? -count / 2 : 0, (has_sign ? count / 2 : count) - 1};
}

class ScaledMeasurer {
 public:
  ScaledMeasurer(const Model& model, const ScaledIntegers& value)
      : model_(model), value_(value), scales_(model, *value.scales, 0) {
    found_.scale_count = scales_.count();
    if (value.zero_points != nullptr) zero_points_.emplace(model, *value.zero_points, value.packed_bits);
    zero_points_per_row_ = scales_per_row_ = std::max<std::int64_t>(1, scales_.count());
    // Each row of packed zero points starts on a byte.
    const bool is_packed = zero_points_ && zero_points_->dtype() != value.zero_points->data_type();
    const TensorProto* weight = tensor_behind(value.integers);
    if (is_packed && weight != nullptr && !weight->dims().empty()) {
      const std::int64_t rows =
          value.row_length > 0 || value.scales->dims().empty()
              ? weight->dims(0)
              : scales_.count() / std::max<std::int64_t>(1, *value.scales->dims().rbegin());
      if (rows <= 0 || scales_.count() == 0 || scales_.count() % rows != 0) throw misfit();
      const std::int64_t per_byte = CHAR_BIT / value.packed_bits;
      scales_per_row_ = scales_.count() / rows;
      zero_points_per_row_ = (scales_per_row_ + per_byte - 1) / per_byte * per_byte;
    }
    if (zero_points_ && zero_points_->count() != 1 &&
        zero_points_->count() != scales_.count() / scales_per_row_ * zero_points_per_row_)
      throw misfit();
  }

  ScaledStatistics run(int dtype) {
    const TensorProto* weight = tensor_behind(value_.integers);
    found_.dtype = dtype;
    const Extremes possible = weight == nullptr ? range_of_narrow(dtype) : Extremes();
    for_each_stretch(scales_.count(), [&](std::int64_t first, std::int64_t length) {
      for (std::int64_t at = first; at < first + length; ++at) {
        found_.scales.add(scales_.at(at));
        found_.zero_points.add(zero_point_at(at));
        if (possible.is_empty()) continue;
        found_.reals.add(real_of(possible.least, at));
        found_.reals.add(real_of(possible.greatest, at));
      }
    });
    if (weight != nullptr) measure_weight(*weight);
    return found_;
  }

 private:
  static Error misfit() { return Error("its scales or its zero points do not fit its shape"); }

  double zero_point_at(std::int64_t scale) {
    if (!zero_points_) return value_.default_zero_point;
    if (zero_points_->count() == 1) return zero_points_->at(0);
    return zero_points_->at((scale / scales_per_row_ * zero_points_per_row_) + (scale % scales_per_row_));
  }

  double real_of(double element, std::int64_t scale) {
    return (element - zero_point_at(scale)) * scales_.at(scale);
  }

  /// Views the weight as `[outer, length_, inner_]`, with the scales' axis in the middle.
  void settle_layout(const TensorProto& weight, std::int64_t count) {
    used_length_ = length_ = count;
    block_size_ = count;
    if (scales_.count() == 1 && value_.row_length == 0) return;
    Integers sizes(weight.dims().begin(), weight.dims().end());
    if (value_.row_length > 0 && !sizes.empty()) sizes = {sizes.front(), count / sizes.front()};
    if (value_.row_length == 0 && value_.packed_bits > 0 && !sizes.empty())
      sizes.back() *= CHAR_BIT / value_.packed_bits;
    const std::int64_t axis = from_start(value_.axis, sizes.size());
    if (axis < 0 || axis >= std::ssize(sizes) || value_.block_size < 0) throw misfit();
    length_ = sizes[axis];
    used_length_ = value_.row_length > 0 ? std::min(value_.row_length, length_) : length_;
    inner_ = std::accumulate(sizes.begin() + axis + 1, sizes.end(), INT64_C(1), std::multiplies{});
    block_size_ = std::min(value_.block_size, length_);
    if (scales_.count() != (block_size_ == 0 ? length_ : count / length_ * blocks())) throw misfit();
  }

  [[nodiscard]] std::int64_t blocks() const { return (length_ + block_size_ - 1) / block_size_; }

  /// Calls `take` with each element that is read, and the position of its scale.
  template <class Take>
  void for_each_element(NumberReader& elements, const Take& take) {
    for_each_stretch(elements.count(), [&](std::int64_t first, std::int64_t length) {
      for (std::int64_t at = first, end = first + length; at < end;) {
        const std::int64_t along = at / inner_ % length_;
        const std::int64_t across = at % inner_;
        const bool is_by_channel = block_size_ == 0;
        std::int64_t scale =
            is_by_channel ? along
                          : (((at / inner_ / length_ * blocks()) + (along / block_size_)) * inner_) + across;
        // The elements up to `stop` have one scale, or consecutive ones, which saves most of the divisions.
        const bool moves = is_by_channel == (inner_ == 1);
        const std::int64_t left = inner_ > 1      ? inner_ - across
                                  : is_by_channel ? length_ - along
                                  : along >= used_length_
                                      ? length_ - along
                                      : std::min(used_length_ - along, block_size_ - (along % block_size_));
        const std::int64_t stop = std::min(end, at + left);
        for (; at < stop && along < used_length_; ++at, scale += moves ? 1 : 0) take(elements.at(at), scale);
        at = stop;
      }
    });
  }

  void measure_weight(const TensorProto& weight) {
    NumberReader elements(model_, weight, value_.packed_bits);
    found_.dtype = elements.dtype();
    if (elements.count() == 0) return;
    settle_layout(weight, elements.count());
    found_.count = elements.count() / length_ * used_length_;
    Extremes& spanned = found_.spanned = range_of_narrow(found_.dtype);
    if (spanned.is_empty()) {
      for_each_element(elements, [&](double element, std::int64_t) {
        if (std::isfinite(element)) spanned.add(element);
      });
    }
    const double width = spanned.greatest - spanned.least + (is_integer(found_.dtype) ? 1 : 0);
    const int bins = width <= 0 || !std::isfinite(width) ? 1
                     : is_integer(found_.dtype) ? static_cast<int>(std::min<double>(width, most_bins))
                                                : most_bins;
    found_.histogram.resize(bins);
    const double density = bins > 1 ? bins / width : 0;
    for_each_element(elements, [&](double element, std::int64_t scale) {
      ++found_.read;
      if (!std::isfinite(element)) return;
      if (element < found_.elements.least) found_.at_least = 0;
      if (element > found_.elements.greatest) found_.at_greatest = 0;
      found_.elements.add(element);
      found_.at_least += element == found_.elements.least ? 1 : 0;
      found_.at_greatest += element == found_.elements.greatest ? 1 : 0;
      found_.reals.add(real_of(element, scale));
      ++found_.histogram[bins > 1 ? std::min(bins - 1, static_cast<int>((element - spanned.least) * density))
                                  : 0];
    });
  }

  const Model& model_;
  const ScaledIntegers& value_;
  NumberReader scales_;
  std::optional<NumberReader> zero_points_;
  std::int64_t scales_per_row_ = 1;
  std::int64_t zero_points_per_row_ = 1;
  std::int64_t length_ = 1;
  /// The part of `length_` that is not padding.
  std::int64_t used_length_ = 1;
  std::int64_t inner_ = 1;
  /// It is 0 if each channel has one scale.
  std::int64_t block_size_ = 0;
  ScaledStatistics found_;
};

}  // namespace

ScaledStatistics measure_scaled(const Model& model, const ScaledIntegers& value, int dtype) {
  return ScaledMeasurer(model, value).run(dtype);
}

}  // namespace onnx_lsp
