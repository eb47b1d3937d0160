#include "onnx_lsp/runtime/inputs/arrays.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <onnx/onnx-data.pb.h>
#include <zip.h>

#include <numeric>

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/names.h"
#include "onnx_lsp/model/narrow_floats.h"
#include "onnx_lsp/model/references.h"
#include "onnx_lsp/runtime/inputs/array_rows.h"
#include "onnx_lsp/storage/weights.h"
#include "onnx_lsp/support/error.h"
#include "onnx_lsp/support/file.h"
#include "onnx_lsp/support/lookalikes.h"
#include "onnx_lsp/support/platform.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";

/// NumPy's codes for dtypes, without their byte order.
constexpr auto numpy_codes = std::to_array<std::pair<std::string_view, int>>({{"f2", TensorProto::FLOAT16},
                                                                              {"f4", TensorProto::FLOAT},
                                                                              {"f8", TensorProto::DOUBLE},
                                                                              {"b1", TensorProto::BOOL},
                                                                              {"i1", TensorProto::INT8},
                                                                              {"i2", TensorProto::INT16},
                                                                              {"i4", TensorProto::INT32},
                                                                              {"i8", TensorProto::INT64},
                                                                              {"u1", TensorProto::UINT8},
                                                                              {"u2", TensorProto::UINT16},
                                                                              {"u4", TensorProto::UINT32},
                                                                              {"u8", TensorProto::UINT64}});

/// Gives what follows a key in the Python dictionary that heads a `.npy` file, from after `opening` up to
/// `closing`.
std::string_view header_field(std::string_view header, std::string_view key, char opening, char closing) {
  const size_t found = header.find(fmt::format("'{}':", key));
  const size_t begin = found == std::string_view::npos ? found : header.find(opening, found + key.size() + 2);
  if (begin == std::string_view::npos) throw Error("its header has no {}", key);
  header.remove_prefix(begin + 1);
  return absl::StripAsciiWhitespace(header.substr(0, header.find(closing)));
}

/// Reorders elements whose first index changes fastest, so that the last one does.
std::string from_fortran_order(std::string_view data, std::span<const std::int64_t> shape, size_t width) {
  std::string result(data.size(), '\0');
  for (size_t at = 0; at < data.size() / width; ++at) {
    size_t place = 0;
    size_t rest = at;
    for (const std::int64_t size : shape) {
      place = (place * size) + (rest % size);
      rest /= size;
    }
    data.copy(&result[place * width], width, at * width);
  }
  return result;
}

/// Reads one of NumPy's strings, which is padded with zeros. A wide one has a code point in each 4 bytes.
std::string numpy_string(std::string_view element, bool is_wide) {
  std::string text(is_wide ? "" : element);
  for (size_t at = 0; is_wide && at < element.size() / sizeof(char32_t); ++at) {
    const auto point = static_cast<char32_t>(integer_at(element, TensorProto::UINT32, at));
    constexpr int tail_bits = 6;
    const int tails = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    text += static_cast<char>((tails == 0 ? 0 : 0xFF80U >> tails) | (point >> (tails * tail_bits)));
    for (int tail = tails - 1; tail >= 0; --tail)
      text += static_cast<char>(0x80 | ((point >> (tail * tail_bits)) & 0x3F));
  }
  text.erase(text.find_last_not_of('\0') + 1);
  return text;
}

TensorProto parse_npy(std::string bytes) {
  const NpyHeader header = parse_npy_header(bytes);
  bytes.erase(0, header.size);
  return npy_tensor(header, std::move(bytes));
}

std::string_view head_of(Bytes& bytes) {
  return bytes.read(0, std::min<std::uint64_t>(bytes.size(), lookalike_head_size));
}

TensorProto parse_tensor(const std::string& bytes) {
  TensorProto given;
  if (!given.ParseFromString(bytes) || dtype_name(given.data_type()) == "?" || find_reference(given))
    throw Error("it is neither a NumPy array nor an ONNX tensor with its data");
  if (given.data_type() == TensorProto::STRING && given.string_data_size() == element_count(given))
    return given;
  TensorProto tensor;
  tensor.set_name(given.name());
  tensor.set_data_type(given.data_type());
  *tensor.mutable_dims() = given.dims();
  tensor.set_raw_data(raw_bytes(given));
  if (byte_size(tensor) != tensor.raw_data().size())
    throw Error("its data does not fit {}", array_type(tensor));
  return tensor;
}

class LiteralReader {
 public:
  explicit LiteralReader(std::string_view text) : rest_(text) {}

  /// Reads one element or list, and gives its shape.
  std::vector<std::int64_t> read(int depth = 0) {
    if (!take("[")) return read_element();
    if (depth == max_nesting) throw Error("its lists nest too deeply");
    std::vector<std::int64_t> inner;
    std::int64_t count = 0;
    for (; !take("]"); ++count) {
      const std::vector<std::int64_t> shape = read(depth + 1);
      if (count > 0 && shape != inner) throw Error("its rows are not equally long");
      inner = shape;
      take(",");
    }
    inner.insert(inner.begin(), count);
    return inner;
  }

  bool take(std::string_view sign) {
    return absl::ConsumePrefix(&(rest_ = absl::StripLeadingAsciiWhitespace(rest_)), sign);
  }
  [[nodiscard]] bool is_done() const { return absl::StripAsciiWhitespace(rest_).empty(); }

  std::vector<std::string_view> elements;

 private:
  std::vector<std::int64_t> read_element() {
    const std::string_view quote = take("\"") ? "\"" : take("'") ? "'" : "";
    const size_t end = std::min(rest_.find_first_of(quote.empty() ? ",[] \t\r\n" : quote), rest_.size());
    if (quote.empty() ? end == 0 : end == rest_.size())
      throw Error("an element, a quote or a bracket is missing");
    elements.push_back(rest_.substr(0, end));
    rest_.remove_prefix(end + quote.size());
    return {};
  }

  std::string_view rest_;
};

}  // namespace

NpyHeader parse_npy_header(std::string_view bytes) {
  constexpr size_t version_end = npy_magic.size() + 2;
  if (!bytes.starts_with(npy_magic) || bytes.size() < version_end + sizeof(std::uint32_t))
    throw Error("it is no NumPy array");
  const int length_dtype = bytes[npy_magic.size()] == 1 ? TensorProto::UINT16 : TensorProto::UINT32;
  const size_t header_start = version_end + (bit_width(length_dtype) / CHAR_BIT);
  const std::string_view text =
      bytes.substr(header_start, integer_at(bytes.substr(version_end), length_dtype, 0));
  NpyHeader header{.size = header_start + text.size()};

  const std::string_view code = header_field(text, "descr", '\'', '\'');
  const auto known = std::ranges::find(numpy_codes, code.substr(code.empty() ? 0 : 1),
                                       [](const auto& each) { return each.first; });
  header.is_wide = code.starts_with("<U");
  std::uint32_t length = 0;
  const bool has_strings =
      (header.is_wide || code.starts_with("|S")) && absl::SimpleAtoi(code.substr(2), &length) && length > 0;
  if (!has_strings && (known == numpy_codes.end() || code.front() == '>'))
    throw Error("its dtype {} is not one of little-endian numbers, booleans or strings", quote(code));
  header.dtype = has_strings ? TensorProto::STRING : known->second;
  header.width = has_strings ? std::uint64_t{length} * (header.is_wide ? sizeof(char32_t) : 1)
                             : bit_width(known->second) / CHAR_BIT;
  for (const std::string_view size :
       absl::StrSplit(header_field(text, "shape", '(', ')'), ',', absl::SkipWhitespace())) {
    if (!absl::SimpleAtoi(size, &header.shape.emplace_back()))
      throw Error("its header has a size of {}", quote(size));
  }
  header.is_fortran = header_field(text, "fortran_order", ':', ',').starts_with("True");
  return header;
}

void NpyHeader::require_data(std::uint64_t bytes) const {
  TensorProto tensor;
  tensor.mutable_dims()->Assign(shape.begin(), shape.end());
  if (bytes % width != 0 || element_count(tensor) != static_cast<std::int64_t>(bytes / width))
    throw Error("it has {} of data, which does not fit {}", count_of(bytes, "byte"),
                array_type(dtype, shape));
}

TensorProto npy_tensor(const NpyHeader& header, std::string data) {
  header.require_data(data.size());
  TensorProto tensor;
  tensor.set_data_type(header.dtype);
  tensor.mutable_dims()->Assign(header.shape.begin(), header.shape.end());
  if (header.is_fortran && !data.empty()) data = from_fortran_order(data, header.shape, header.width);
  if (header.dtype == TensorProto::STRING) {
    for (size_t at = 0; at < data.size(); at += header.width)
      tensor.add_string_data(numpy_string(std::string_view(data).substr(at, header.width), header.is_wide));
  } else {
    tensor.set_raw_data(std::move(data));
  }
  return tensor;
}

std::int64_t TensorView::count() const {
  return std::accumulate(shape.begin(), shape.end(), INT64_C(1), std::multiplies{});
}

std::string array_type(int dtype, std::span<const std::int64_t> shape) {
  return fmt::format("{} [{}]", dtype_name(dtype), fmt::join(shape, ", "));
}

std::string some_names(const std::vector<std::string>& names) {
  constexpr size_t most_listed = 5;
  const auto quoted = [](const std::string& name) { return quote(name); };
  return fmt::format("{}{}",
                     fmt::join(names | std::views::take(most_listed) | std::views::transform(quoted), ", "),
                     names.size() > most_listed ? ", …" : "");
}

std::string array_file_name(std::string_view value) {
  constexpr size_t longest = 200;
  std::string name(value.substr(value.size() - std::min(value.size(), longest)));
  std::ranges::replace_if(name, [](char c) { return !is_word_character(c) && c != '.' && c != '-'; }, '_');
  return (name.empty() || name.starts_with('.') || name.starts_with('-') ? "_" : "") + name + ".npy";
}

TensorProto read_array(const fs::path& file) {
  Bytes bytes = Bytes::of_file(file);
  if (const auto kind = find_lookalike(head_of(bytes)); kind && !head_of(bytes).starts_with(npy_magic))
    throw Error(kind->remedy_for_input, "{} is {}{}", quote(file.string()), kind->name, kind->for_input);
  std::string content;
  content.reserve(bytes.size());
  bytes.stream(0, bytes.size(), [&](std::string_view piece) { content += piece; });
  try {
    return content.starts_with(npy_magic) ? parse_npy(std::move(content)) : parse_tensor(content);
  } catch (const Error& error) {
    throw Error("cannot read {}: {}", quote(file.string()), error.what());
  }
}

std::optional<TensorProto> read_optional_array(const fs::path& file) {
  Bytes bytes = Bytes::of_file(file);
  // A tensor's message parses as this one too, with its data in fields that this one lacks.
  onnx::OptionalProto optional;
  if (!optional.ParseFromString(std::string(bytes.read(0, bytes.size()))) ||
      !optional.unknown_fields().empty())
    return read_array(file);
  if (!optional.has_tensor_value()) return std::nullopt;
  return parse_tensor(optional.tensor_value().SerializeAsString());
}

bool holds_arrays(const fs::path& file) {
  Bytes bytes = Bytes::of_file(file);
  const std::string_view head = head_of(bytes);
  return find_lookalike(head) ? is_plain_archive(head) && file.extension() != ".onnx"
                              : file.extension() == ".npz";
}

void read_arrays(const fs::path& file, const std::function<bool(std::string_view)>& is_wanted,
                 const std::function<void(TensorProto)>& take) {
  const auto check = [&](bool succeeded, zip_error_t* error) {
    if (!succeeded) throw Error("cannot read {}: {}", quote(file.string()), zip_error_strerror(error));
  };
  const Archive archive = open_archive(file);
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    zip_stat_t entry;
    check(zip_stat_index(archive.get(), index, 0, &entry) == 0, zip_get_error(archive.get()));
    const std::string_view name = absl::StripSuffix(entry.name, ".npy");
    if (!is_wanted(name)) continue;
    const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(zip_fopen_index(archive.get(), index, 0),
                                                                    zip_fclose);
    check(member != nullptr, zip_get_error(archive.get()));
    // Where memory has 32-bit addresses, a size that does not fit must fail, and not wrap.
    std::string content(std::min<std::uint64_t>(entry.size, SIZE_MAX), '\0');
    const zip_int64_t size = zip_fread(member.get(), content.data(), content.size());
    // The checksum is compared only when a read meets the end.
    char more = 0;
    check(size >= 0 && zip_fread(member.get(), &more, 1) == 0, zip_file_get_error(member.get()));
    content.resize(size);
    TensorProto tensor;
    try {
      tensor = parse_npy(std::move(content));
    } catch (const Error& error) {
      throw Error("cannot read {} in {}: {}", quote(name), quote(file.string()), error.what());
    }
    tensor.set_name(std::string(name));
    take(std::move(tensor));
  }
}

void write_array(const fs::path& file, const TensorProto& tensor) {
  const auto known =
      std::ranges::find(numpy_codes, tensor.data_type(), [](const auto& each) { return each.second; });
  if (known == numpy_codes.end()) return write_array(file, converted(tensor, TensorProto::FLOAT));
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{})}}",
                                   known->first.ends_with('1') ? '|' : '<', known->first,
                                   fmt::join(tensor.dims(), ", "), tensor.dims_size() == 1 ? "," : "");
  // The header is padded, so that the data starts at a multiple of 64 bytes.
  constexpr size_t alignment = 64;
  const std::string start = std::string(npy_magic) + '\1' + '\0';
  header.append(alignment - 1 - ((start.size() + 2 + header.size()) % alignment), ' ') += '\n';
  replace_file(file, [&](const Sink& sink) {
    sink(start + static_cast<char>(header.size() & UCHAR_MAX) + static_cast<char>(header.size() >> CHAR_BIT) +
         header);
    sink(tensor.raw_data());
  });
}

ArrayFolder::ArrayFolder(fs::path path) : path_(std::move(path)) { make_folder(path_); }

fs::path ArrayFolder::next_file(std::string_view name) {
  std::string file = array_file_name(name);
  for (int number = 2; !taken_.insert(file).second; ++number)
    file = array_file_name(fmt::format("{}_{}", name, number));
  return path_ / file;
}

bool ArrayFolder::write(std::string_view name, const TensorProto& tensor) {
  if (bit_width(tensor.data_type()) < CHAR_BIT || is_complex(tensor.data_type())) return false;
  write_array(next_file(name), tensor);
  return true;
}

TensorProto parse_literal(std::string_view text, int dtype) {
  LiteralReader reader(text);
  const std::vector<std::int64_t> shape = reader.read();
  if (!reader.is_done()) throw Error("several elements go in brackets, as in [1, 2]");
  TensorProto tensor;
  tensor.set_data_type(dtype);
  tensor.mutable_dims()->Assign(shape.begin(), shape.end());
  for (std::string_view& each : reader.elements) {
    if (double number = 0;
        is_narrow_float(dtype) && parse_float(each, number) && !fits_narrow_float(number, dtype))
      throw Error("{} is outside the range of {}", each, dtype_name(dtype));
    if (dtype == TensorProto::STRING) tensor.add_string_data(std::string(each));
    if (dtype == TensorProto::BOOL)
      each = each == "true" || each == "True" ? "1" : each == "false" || each == "False" ? "0" : each;
  }
  if (dtype != TensorProto::STRING && !set_elements(tensor, reader.elements))
    throw Error("an element is no {}", dtype_name(dtype));
  return tensor;
}

}  // namespace onnx_lsp
