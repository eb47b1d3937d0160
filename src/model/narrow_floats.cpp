#include "onnx_lsp/model/narrow_floats.h"

#include <onnxruntime_float16.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "onnx_lsp/model/elements.h"

namespace onnx_lsp {
namespace {

using T = TensorProto;

/// Which bit patterns of a narrow float are not numbers.
enum class Special : std::uint8_t { Ieee, AllOnes, NegativeZero, None };

struct NarrowFloat {
  int mantissa_bits;
  int bias;
  Special special;
};

std::optional<NarrowFloat> narrow_float(int dtype) {
  switch (dtype) {
    case T::FLOAT16: return NarrowFloat{10, 15, Special::Ieee};
    case T::BFLOAT16: return NarrowFloat{7, 127, Special::Ieee};
    case T::FLOAT8E4M3FN: return NarrowFloat{3, 7, Special::AllOnes};
    case T::FLOAT8E4M3FNUZ: return NarrowFloat{3, 8, Special::NegativeZero};
    case T::FLOAT8E5M2: return NarrowFloat{2, 15, Special::Ieee};
    case T::FLOAT8E5M2FNUZ: return NarrowFloat{2, 16, Special::NegativeZero};
    case T::FLOAT4E2M1: return NarrowFloat{1, 1, Special::None};
    default: return std::nullopt;
  }
}

/// The bit above those of the magnitude. FLOAT8E8M0 has no sign, so all its bits are below this one.
std::uint64_t sign_bit(int dtype) {
  return UINT64_C(1) << (bit_width(dtype) - (dtype == T::FLOAT8E8M0 ? 0 : 1));
}

std::uint64_t nan_bits(int dtype) {
  const auto format = narrow_float(dtype);
  const std::uint64_t sign = sign_bit(dtype);
  if (format && format->special == Special::NegativeZero) return sign;
  // The quiet NaN has only the first bit of its mantissa set.
  if (format && format->special == Special::Ieee) return sign - (UINT64_C(1) << (format->mantissa_bits - 1));
  return sign - 1;
}

/// ONNX Runtime's two types of 16 bits leave their conversions to the classes that derive from them.
template <template <class> class Type>
struct Sixteen : Type<Sixteen<Type>> {
  using Stored = std::uint16_t;

  static float decode(std::uint16_t bits) {
    Sixteen number;
    number.val = bits;
    return number.ToFloatImpl();
  }
  static std::uint16_t encode(float value, Overflow overflow = Overflow::ToLargest) {
    constexpr std::uint16_t sign = Sixteen::kSignMask;
    constexpr std::uint16_t infinity = Sixteen::kPositiveInfinityBits;
    const std::uint16_t bits = Sixteen::ToUint16Impl(value);
    // The largest number's pattern is the one before infinity's.
    return (bits & ~sign) == infinity && std::isfinite(value) && overflow == Overflow::ToLargest ? bits - 1
                                                                                                 : bits;
  }
};
using Half = Sixteen<onnxruntime_float16::Float16Impl>;
using BrainFloat = Sixteen<onnxruntime_float16::BFloat16Impl>;
struct SingleFloat {
  using Stored = float;

  static float decode(float value) { return value; }
  static float encode(float value, Overflow /*overflow*/) { return value; }
};

template <class Visit>
void with_format(int dtype, const Visit& visit) {
  dtype == T::FLOAT16 ? visit(Half()) : dtype == T::BFLOAT16 ? visit(BrainFloat()) : visit(SingleFloat());
}

/// Rounding twice to the nearest can end at the wrong neighbour. It cannot if the first rounding, when it is
/// not exact, takes the neighbour whose last bit is set.
float round_to_odd(double value) {
  constexpr double largest = std::numeric_limits<float>::max();
  const auto rounded = static_cast<float>(std::isinf(value) ? value : std::clamp(value, -largest, largest));
  if (rounded == value || std::bit_cast<std::uint32_t>(rounded) % 2 == 1) return rounded;
  return std::nextafter(rounded, value > rounded ? INFINITY : -INFINITY);
}

/// The pattern of the largest magnitude that is not above this one. Magnitudes grow with their patterns, so
/// bisection finds it, in at most eight steps for the floats that no library has a type for.
std::uint64_t round_down(double magnitude, int dtype) {
  std::uint64_t low = 0;
  for (std::uint64_t high = sign_bit(dtype); high - low > 1;) {
    const std::uint64_t middle = (low + high) / 2;
    (decode_narrow_float(middle, dtype) <= magnitude ? low : high) = middle;
  }
  return low;
}

bool rounds_up(double magnitude, std::uint64_t low, double below, double above) {
  return above - magnitude < magnitude - below || (above - magnitude == magnitude - below && low % 2 == 1);
}

}  // namespace

bool is_narrow_float(int dtype) { return dtype == T::FLOAT8E8M0 || narrow_float(dtype); }

bool is_half(int dtype) { return dtype == T::FLOAT16 || dtype == T::BFLOAT16; }

double decode_narrow_float(std::uint64_t bits, int dtype) {
  if (dtype == T::FLOAT8E8M0) return bits == 0xFF ? NAN : std::ldexp(1.0, static_cast<int>(bits) - 127);
  const NarrowFloat format = narrow_float(dtype).value();
  const std::uint64_t sign = UINT64_C(1) << (bit_width(dtype) - 1);
  const std::uint64_t magnitude = bits & (sign - 1);
  const auto exponent = static_cast<int>(magnitude >> format.mantissa_bits);
  const auto mantissa = static_cast<int>(magnitude & ((1U << format.mantissa_bits) - 1));
  double value = std::ldexp(exponent == 0 ? mantissa : mantissa + (1 << format.mantissa_bits),
                            std::max(exponent, 1) - format.bias - format.mantissa_bits);
  if (format.special == Special::Ieee && std::cmp_equal(exponent, (sign - 1) >> format.mantissa_bits)) {
    value = mantissa == 0 ? INFINITY : NAN;
  }
  if (format.special == Special::AllOnes && magnitude == sign - 1) return NAN;
  if (format.special == Special::NegativeZero && bits == sign) return NAN;
  return (bits & sign) != 0 ? -value : value;
}

std::uint64_t encode_narrow_float(double value, int dtype) {
  if (std::isnan(value)) return nan_bits(dtype);
  if (dtype == T::FLOAT16) return Half::encode(round_to_odd(value));
  if (dtype == T::BFLOAT16) return BrainFloat::encode(round_to_odd(value));
  const std::uint64_t sign = sign_bit(dtype);
  const double magnitude = std::abs(value);
  std::uint64_t bits = round_down(magnitude, dtype);
  if (bits + 1 < sign &&
      rounds_up(magnitude, bits, decode_narrow_float(bits, dtype), decode_narrow_float(bits + 1, dtype)))
    ++bits;
  const bool is_negative =
      dtype != T::FLOAT8E8M0 && std::signbit(value) && !std::isnan(decode_narrow_float(bits | sign, dtype));
  return is_negative ? bits | sign : bits;
}

void recast_floats(std::string_view bytes, int from, int to, std::string& recast, Overflow overflow) {
  with_format(from, [&]<class From>(From /*format*/) {
    with_format(to, [&]<class To>(To /*format*/) {
      const size_t count = bytes.size() / sizeof(typename From::Stored);
      recast.resize(count * sizeof(typename To::Stored));
      char* const out = recast.data();
      for (size_t at = 0; at < count; ++at) {
        typename From::Stored old = 0;
        std::memcpy(&old, &bytes[at * sizeof old], sizeof old);
        const typename To::Stored made = To::encode(From::decode(old), overflow);
        std::memcpy(&out[at * sizeof made], &made, sizeof made);
      }
    });
  });
}

bool fits_narrow_float(double value, int dtype) {
  const double stored = decode_narrow_float(encode_narrow_float(value, dtype), dtype);
  if (std::isnan(value)) return std::isnan(stored);
  if (std::isinf(value)) return stored == value;
  if (dtype == T::FLOAT8E8M0 && value <= 0) return false;
  const std::uint64_t last = encode_narrow_float(std::numeric_limits<double>::max(), dtype);
  const double largest = decode_narrow_float(last, dtype);
  const double step = largest - decode_narrow_float(last - 1, dtype);
  return !rounds_up(std::abs(value), last, largest, largest + step);
}

}  // namespace onnx_lsp
