#include "onnx_lsp/runtime/observing.h"

#include <absl/numeric/int128.h>

#include <cmath>
#include <cstring>

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/narrow_floats.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

constexpr std::int64_t observed_at_once = 1024;
constexpr std::int64_t first_kept = 8;
constexpr int histogram_bins = 12;
/// A histogram is of no more elements than this.
constexpr std::int64_t histogram_sample = 2048;

template <class Stored, class Decode>
void decode_all(const char* data, std::span<double> numbers, const Decode& decode) {
  for (size_t at = 0; at < numbers.size(); ++at) {
    Stored stored{};
    std::memcpy(&stored, data + (at * sizeof stored), sizeof stored);
    numbers[at] = static_cast<double>(decode(stored));
  }
}

const std::vector<float>& all_halves() {
  static const std::vector<float> halves = [] {
    std::vector<float> all(UINT16_MAX + 1);
    for (size_t bits = 0; bits < all.size(); ++bits)
      all[bits] = static_cast<float>(decode_narrow_float(bits, TensorProto::FLOAT16));
    return all;
  }();
  return halves;
}

void add_finite(Observed& seen, std::int64_t count, double least, double greatest, double sum) {
  seen.least = seen.finite == 0 ? least : std::min(seen.least, least);
  seen.greatest = seen.finite == 0 ? greatest : std::max(seen.greatest, greatest);
  seen.finite += count;
  seen.sum += sum;
}

/// Adds a whole block of floats, in lanes that the compiler turns into vector instructions. Returns false,
/// having added nothing, if an element or their sum is not finite.
bool add_finite_block(const char* data, Observed& seen) {
  constexpr int lanes = 8;
  std::array<float, lanes> least{};
  std::memcpy(least.data(), data, sizeof least);
  std::array<float, lanes> greatest = least;
  std::array<float, lanes> sums{};
  for (std::int64_t row = 0; row < observed_at_once / lanes; ++row) {
    std::array<float, lanes> next{};
    std::memcpy(next.data(), data + (row * sizeof next), sizeof next);
    for (int lane = 0; lane < lanes; ++lane) {
      least[lane] = next[lane] < least[lane] ? next[lane] : least[lane];
      greatest[lane] = next[lane] > greatest[lane] ? next[lane] : greatest[lane];
      sums[lane] += next[lane];
    }
  }
  double sum = 0;
  for (const float each : sums) sum += each;
  if (std::isfinite(sum))
    add_finite(seen, observed_at_once, std::ranges::min(least), std::ranges::max(greatest), sum);
  return std::isfinite(sum);
}

void add_any_block(std::span<const double> numbers, Observed& seen) {
  double least = INFINITY;
  double greatest = -INFINITY;
  double sum = 0;
  std::int64_t finite = 0;
  for (const double each : numbers) {
    if (!std::isfinite(each)) {
      ++(std::isnan(each) ? seen.nans : seen.infinities);
      continue;
    }
    least = std::min(least, each);
    greatest = std::max(greatest, each);
    sum += each;
    ++finite;
  }
  if (finite > 0) add_finite(seen, finite, least, greatest, sum);
}

std::vector<int> histogram_of(const TensorView& tensor, const Observed& seen) {
  const std::int64_t count = tensor.count();
  // Halving both ends keeps the width of any range finite.
  const double half_width = (seen.greatest / 2) - (seen.least / 2);
  if (count <= first_kept || half_width <= 0) return {};
  std::vector<int> bins(histogram_bins);
  // Steps of the golden ratio's share keep the sample from falling on one channel.
  constexpr double golden_share = 0.6180339887498949;
  double place = 0;
  for (std::int64_t taken = 0; taken < std::min(count, histogram_sample); ++taken) {
    place += golden_share - (place + golden_share >= 1 ? 1 : 0);
    double number = 0;
    read_numbers(
        tensor,
        count <= histogram_sample ? taken : static_cast<std::int64_t>(place * static_cast<double>(count - 1)),
        {}, {&number, 1});
    if (std::isfinite(number))
      ++bins[std::min(histogram_bins - 1,
                      static_cast<int>(((number / 2) - (seen.least / 2)) / half_width * histogram_bins))];
  }
  return bins;
}

}  // namespace

double Gap::relative_error() const {
  if (std::isinf(largest)) return INFINITY;
  return squared_error == 0
             ? 0
             : std::sqrt(squared_error / (squared_expected > 0 ? squared_expected : squared_error));
}

void read_numbers(const TensorView& tensor, std::int64_t first, const Dequantization& dequantization,
                  std::span<double> numbers) {
  const char* data = tensor.data.data() + (first * bit_width(tensor.dtype) / CHAR_BIT);
  switch (tensor.dtype) {
    case TensorProto::FLOAT: decode_all<float>(data, numbers, std::identity()); break;
    case TensorProto::DOUBLE: decode_all<double>(data, numbers, std::identity()); break;
    case TensorProto::INT64: decode_all<std::int64_t>(data, numbers, std::identity()); break;
    case TensorProto::INT32: decode_all<std::int32_t>(data, numbers, std::identity()); break;
    case TensorProto::INT8: decode_all<std::int8_t>(data, numbers, std::identity()); break;
    case TensorProto::BOOL:
    case TensorProto::UINT8: decode_all<std::uint8_t>(data, numbers, std::identity()); break;
    case TensorProto::FLOAT16:
      decode_all<std::uint16_t>(data, numbers,
                                [&halves = all_halves()](std::uint16_t bits) { return halves[bits]; });
      break;
    default:
      for (size_t at = 0; at < numbers.size(); ++at)
        numbers[at] = real_at(tensor.data, tensor.dtype, first + at);
  }
  if (dequantization.scale == 1 && dequantization.zero_point == 0) return;
  for (double& each : numbers) each = (each - dequantization.zero_point) * dequantization.scale;
}

Observed observe(const TensorView& tensor) {
  Observed seen{.times = 1, .dtype = tensor.dtype, .shape = {tensor.shape.begin(), tensor.shape.end()}};
  if (bit_width(tensor.dtype) == 0 || is_complex(tensor.dtype)) return seen;
  const std::int64_t count = tensor.count();
  std::array<double, observed_at_once> buffer;
  for (std::int64_t first = 0; first < count; first += observed_at_once) {
    const std::span numbers = std::span(buffer).first(std::min(observed_at_once, count - first));
    if (tensor.dtype == TensorProto::FLOAT && numbers.size() == observed_at_once &&
        add_finite_block(tensor.data.data() + (first * sizeof(float)), seen))
      continue;
    read_numbers(tensor, first, {}, numbers);
    add_any_block(numbers, seen);
  }
  seen.first.resize(std::min(count, first_kept));
  read_numbers(tensor, 0, {}, seen.first);
  seen.histogram = histogram_of(tensor, seen);
  return seen;
}

void add_observed(Observed& total, Observed next) {
  if (total.times == 0) return void(total = std::move(next));
  total.times += next.times;
  total.shape_varies |= next.shape != total.shape;
  total.nans += next.nans;
  total.infinities += next.infinities;
  if (next.finite > 0) add_finite(total, next.finite, next.least, next.greatest, next.sum);
}

void add_differences(std::span<const double> found, std::span<const double> expected,
                     const RunRequest& request, Gap& gap) {
  for (size_t at = 0; at < found.size(); ++at) {
    const double wanted = expected[at];
    const double difference = std::abs(found[at] - wanted);
    if (std::isfinite(difference)) {
      gap.largest = std::max(gap.largest, difference);
      gap.squared_error += difference * difference;
      gap.squared_expected += wanted * wanted;
      gap.differs |= difference > request.atol + (request.rtol * std::abs(wanted));
    } else if (found[at] != wanted && !(std::isnan(found[at]) && std::isnan(wanted))) {
      gap.largest = INFINITY;
      gap.differs = true;
    }
  }
}

double integer_distance(const TensorView& a, const TensorView& b, std::int64_t at) {
  const auto exact = [&](const TensorView& tensor) {
    const std::int64_t whole = integer_at(tensor.data, tensor.dtype, at);
    return tensor.dtype == TensorProto::UINT64 ? absl::int128(static_cast<std::uint64_t>(whole))
                                               : absl::int128(whole);
  };
  return std::abs(static_cast<double>(exact(a) - exact(b)));
}

std::string brief_number(double number) {
  constexpr double largest_whole = 1e9;
  if (std::isnan(number)) return "NaN";
  return number == std::floor(number) && std::abs(number) < largest_whole ? fmt::format("{:.0f}", number)
                                                                          : fmt::format("{:.4g}", number);
}

std::string elements_text(const Observed& observed) {
  std::vector<std::string> pieces;
  if (observed.finite > 0 && observed.least == observed.greatest) {
    pieces.push_back((observed.finite == 1   ? "= "
                      : observed.is_finite() ? "all "
                                             : "finite ones all ") +
                     brief_number(observed.least));
  } else if (observed.finite > 0) {
    pieces.push_back(fmt::format("min {}, max {}, mean {}", brief_number(observed.least),
                                 brief_number(observed.greatest),
                                 brief_number(observed.sum / static_cast<double>(observed.finite))));
  }
  if (observed.nans > 0) pieces.push_back(number_text(observed.nans) + " NaN");
  if (observed.infinities > 0) pieces.push_back(number_text(observed.infinities) + " infinite");
  return fmt::to_string(fmt::join(pieces, ", "));
}

std::string observed_type(const Observed& observed) {
  return array_type(observed.dtype, observed.shape) + (observed.shape_varies ? " at first" : "") +
         (observed.times > 1 ? fmt::format(", {} times", number_text(observed.times)) : "");
}

}  // namespace onnx_lsp
