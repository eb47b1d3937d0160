#include "onnx_lsp/model/elements.h"

#include <absl/strings/numbers.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "onnx_lsp/model/narrow_floats.h"

namespace onnx_lsp {
namespace {

using T = TensorProto;
static_assert(std::endian::native == std::endian::little, "raw_data is copied as it is");

bool is_signed(int dtype) {
  return dtype == T::INT2 || dtype == T::INT4 || dtype == T::INT8 || dtype == T::INT16 || dtype == T::INT32 ||
         dtype == T::INT64;
}

std::uint64_t bits_at(std::string_view raw, int width, size_t index) {
  if (width < 8) {
    return static_cast<unsigned char>(raw[index * width / 8]) >> (index * width % 8) & ((1U << width) - 1);
  }
  std::uint64_t bits = 0;
  std::memcpy(&bits, &raw[index * (width / 8)], width / 8);
  return bits;
}

void append_bits(std::string& raw, int width, size_t index, std::uint64_t bits) {
  if (width >= 8) {
    raw.append(reinterpret_cast<const char*>(&bits), width / 8);
    return;
  }
  if (index * width % 8 == 0) raw += '\0';
  raw.back() = static_cast<char>(raw.back() | (bits & ((1U << width) - 1)) << (index * width % 8));
}

std::optional<std::uint64_t> parse_bits(std::string_view number, int dtype) {
  if (float value = 0; dtype == T::FLOAT) {
    return absl::SimpleAtof(number, &value) ? std::optional(std::bit_cast<std::uint32_t>(value))
                                            : std::nullopt;
  }
  if (double value = 0; is_float(dtype)) {
    if (!absl::SimpleAtod(number, &value)) return std::nullopt;
    return dtype == T::DOUBLE ? std::bit_cast<std::uint64_t>(value) : encode_narrow_float(value, dtype);
  }
  if (bool value = false; dtype == T::BOOL)
    return absl::SimpleAtob(number, &value) ? std::optional(value) : std::nullopt;
  if (std::int64_t value = 0; is_signed(dtype))
    return absl::SimpleAtoi(number, &value) ? std::optional(value) : std::nullopt;
  std::uint64_t value = 0;
  return absl::SimpleAtoi(number, &value) ? std::optional(value) : std::nullopt;
}

/// The width of one entry of a tensor's typed field: a byte for packed types, a half for complex ones.
int entry_width(int dtype) { return std::max(8, bit_width(dtype) / (is_complex(dtype) ? 2 : 1)); }

}  // namespace

int bit_width(int dtype) {
  switch (dtype) {
    case T::INT2:
    case T::UINT2: return 2;
    case T::INT4:
    case T::UINT4:
    case T::FLOAT4E2M1: return 4;
    case T::BOOL:
    case T::INT8:
    case T::UINT8:
    case T::FLOAT8E4M3FN:
    case T::FLOAT8E4M3FNUZ:
    case T::FLOAT8E5M2:
    case T::FLOAT8E5M2FNUZ:
    case T::FLOAT8E8M0: return 8;
    case T::INT16:
    case T::UINT16:
    case T::FLOAT16:
    case T::BFLOAT16: return 16;
    case T::INT32:
    case T::UINT32:
    case T::FLOAT: return 32;
    case T::INT64:
    case T::UINT64:
    case T::DOUBLE:
    case T::COMPLEX64: return 64;
    case T::COMPLEX128: return 128;
    default: return 0;
  }
}

bool is_complex(int dtype) { return dtype == T::COMPLEX64 || dtype == T::COMPLEX128; }

bool is_float(int dtype) { return dtype == T::FLOAT || dtype == T::DOUBLE || is_narrow_float(dtype); }

bool is_integer(int dtype) {
  return bit_width(dtype) != 0 && dtype != T::BOOL && !is_float(dtype) && !is_complex(dtype);
}

std::optional<std::int64_t> element_count(const T& tensor) {
  std::int64_t count = 1;
  for (const std::int64_t size : tensor.dims()) {
    if (size < 0 || __builtin_mul_overflow(count, size, &count)) return std::nullopt;
  }
  return count;
}

std::optional<std::uint64_t> byte_size(const T& tensor) {
  const auto count = element_count(tensor);
  std::int64_t bits = bit_width(tensor.data_type());
  if (!count || bits == 0 || __builtin_mul_overflow(bits, *count, &bits)) return std::nullopt;
  return (static_cast<std::uint64_t>(bits) + 7) / 8;
}

T with_typed_data(const T& tensor) {
  T typed = tensor;
  const int dtype = tensor.data_type();
  if (!tensor.has_raw_data() || bit_width(dtype) == 0) return typed;
  typed.clear_raw_data();
  const int width = entry_width(dtype);
  const std::string& raw = tensor.raw_data();
  for (size_t index = 0; index < raw.size() * 8 / width; ++index) {
    const std::uint64_t bits = bits_at(raw, width, index);
    switch (dtype) {
      case T::FLOAT:
      case T::COMPLEX64: typed.add_float_data(std::bit_cast<float>(static_cast<std::uint32_t>(bits))); break;
      case T::DOUBLE:
      case T::COMPLEX128: typed.add_double_data(std::bit_cast<double>(bits)); break;
      case T::INT64: typed.add_int64_data(static_cast<std::int64_t>(bits)); break;
      case T::UINT32:
      case T::UINT64: typed.add_uint64_data(bits); break;
      case T::INT8:
      case T::INT16: typed.add_int32_data(static_cast<int>(integer_at(raw, dtype, index))); break;
      default: typed.add_int32_data(static_cast<int>(bits));
    }
  }
  return typed;
}

std::string raw_bytes(const T& tensor) {
  if (tensor.has_raw_data()) return tensor.raw_data();
  std::string raw;
  const int width = entry_width(tensor.data_type());
  for (const float value : tensor.float_data()) append_bits(raw, 32, 0, std::bit_cast<std::uint32_t>(value));
  for (const double value : tensor.double_data())
    append_bits(raw, 64, 0, std::bit_cast<std::uint64_t>(value));
  for (const std::int64_t value : tensor.int64_data()) append_bits(raw, 64, 0, value);
  for (const std::uint64_t value : tensor.uint64_data()) append_bits(raw, width, 0, value);
  for (const int value : tensor.int32_data()) append_bits(raw, width, 0, value);
  return raw;
}

std::int64_t integer_at(std::string_view raw, int dtype, size_t index) {
  const int width = bit_width(dtype);
  const std::uint64_t bits = bits_at(raw, width, index);
  if (dtype == T::BOOL) return bits != 0 ? 1 : 0;
  if (!is_signed(dtype)) return static_cast<std::int64_t>(bits);
  return static_cast<std::int64_t>(bits << (64 - width)) >> (64 - width);
}

double real_at(std::string_view raw, int dtype, size_t index) {
  const std::uint64_t bits = bits_at(raw, bit_width(dtype), index);
  switch (dtype) {
    case T::FLOAT: return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    case T::DOUBLE: return std::bit_cast<double>(bits);
    case T::UINT64: return static_cast<double>(bits);
    default:
      return is_float(dtype) ? decode_narrow_float(bits, dtype)
                             : static_cast<double>(integer_at(raw, dtype, index));
  }
}

bool set_elements(T& tensor, const std::vector<std::string_view>& numbers) {
  const int dtype = tensor.data_type();
  if (bit_width(dtype) == 0 || is_complex(dtype)) return false;
  std::string raw;
  for (size_t index = 0; index < numbers.size(); ++index) {
    const auto bits = parse_bits(numbers[index], dtype);
    if (!bits) return false;
    append_bits(raw, bit_width(dtype), index, *bits);
  }
  tensor.set_raw_data(std::move(raw));
  return true;
}

void append_integer(TensorProto& tensor, std::uint64_t bits) {
  tensor.mutable_raw_data()->append(reinterpret_cast<const char*>(&bits),
                                    bit_width(tensor.data_type()) / CHAR_BIT);
}

void append_number(TensorProto& tensor, double number) {
  const int dtype = tensor.data_type();
  append_integer(tensor, dtype == TensorProto::DOUBLE ? std::bit_cast<std::uint64_t>(number)
                         : dtype == TensorProto::FLOAT
                             ? std::bit_cast<std::uint32_t>(static_cast<float>(number))
                         : is_float(dtype) ? encode_narrow_float(number, dtype)
                                           : static_cast<std::uint64_t>(std::llround(number)));
}

}  // namespace onnx_lsp
