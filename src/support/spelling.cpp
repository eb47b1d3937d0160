#include "onnx_lsp/support/spelling.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>
#include <utf8/core.h>

#include <absl/strings/numbers.h>
#include <algorithm>
#include <bit>
#include <cmath>

namespace onnx_lsp {
namespace {

/// A message repeats at most this many bytes of a name.
constexpr size_t longest_quoted = 200;

/// The length of the character at the start of `text` if it moves a cursor or ends a line, else 0.
size_t control_length(std::string_view text) {
  if (absl::ascii_iscntrl(text[0])) return 1;
  if (text[0] == '\xC2' && static_cast<unsigned char>(text[1]) < 0xA0) return 2;
  return text.starts_with("\u2028") || text.starts_with("\u2029") ? 3 : 0;
}

template <class Float>
struct FloatBits {
  using Bits = std::conditional_t<sizeof(Float) == 4, std::uint32_t, std::uint64_t>;
  static constexpr Bits fraction = (Bits{1} << (std::numeric_limits<Float>::digits - 1)) - 1;

  static std::string text(Float value) {
    const Bits payload = std::bit_cast<Bits>(value) & fraction;
    const bool is_plain = !std::isnan(value) || payload == (fraction + 1) / 2;
    return is_plain ? float_text(value) : fmt::format("{}({:#x})", float_text(value), payload);
  }

  static bool parse(std::string_view text, Float& value, bool (*parse_plain)(std::string_view, Float*)) {
    const size_t bracket = text.find('(');
    if (!parse_plain(text.substr(0, bracket), &value)) return false;
    if (bracket == std::string_view::npos) return true;
    Bits payload = 0;
    if (!absl::SimpleHexAtoi(text.substr(bracket + 1, text.size() - bracket - 2), &payload) || payload == 0 ||
        payload > fraction)
      return false;
    value = std::bit_cast<Float>((std::bit_cast<Bits>(value) & ~fraction) | payload);
    return true;
  }
};

std::string with_point(const std::string& text) {
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

}  // namespace

bool is_plain_ascii(std::string_view text) {
  // With no early exit, the compiler tests many bytes at once.
  unsigned char highest = 0;
  for (const char c : text) highest = std::max(highest, static_cast<unsigned char>(c - ' '));
  return highest <= '~' - ' ';
}

std::string printable(std::string_view text, std::string_view kept) {
  if (is_plain_ascii(text)) return std::string(text);
  std::string result;
  size_t valid = 0;
  while (!text.empty()) {
    if (valid == 0) valid = utf8::find_invalid(text.begin(), text.end()) - text.begin();
    const size_t escaped = valid == 0                                     ? 1
                           : kept.find(text[0]) != std::string_view::npos ? 0
                                                                          : control_length(text);
    if (escaped == 0) result += text[0];
    for (const char byte : text.substr(0, escaped)) {
      result += byte == '\n' ? "\\n" : fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    }
    const size_t taken = std::max<size_t>(escaped, 1);
    text.remove_prefix(taken);
    valid -= std::min(valid, taken);
  }
  return result;
}

std::string shortened(std::string_view text, size_t longest) {
  if (text.size() <= longest) return std::string(text);
  while (longest > 0 && is_utf8_continuation(text[longest])) --longest;
  return std::string(text.substr(0, longest)) + "…";
}

std::string wrapped(std::string_view line, size_t width, std::string_view margin) {
  std::string text;
  for (size_t room = width; line.size() > room; room = width - std::min(margin.size(), width / 2)) {
    const size_t first_word = line.find_first_not_of(' ');
    const size_t comma = line.rfind(", ", room - 1);
    size_t space = comma != std::string_view::npos && comma > room / 2 ? comma + 1 : line.rfind(' ', room);
    if (space == std::string_view::npos || space < first_word) space = line.find(' ', first_word);
    if (space == std::string_view::npos) break;
    ((text += line.substr(0, space)) += '\n') += margin;
    line.remove_prefix(space + 1);
  }
  return text += line;
}

std::string quote(std::string_view name) { return "'" + printable(shortened(name, longest_quoted)) + "'"; }

std::string count_of(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string number_text(std::int64_t number) {
  std::string digits = std::to_string(number);
  for (auto at = std::ssize(digits) - 3; at > (number < 0 ? 1 : 0); at -= 3) digits.insert(at, ",");
  return digits;
}

bool is_word_character(char c) { return absl::ascii_isalnum(c) || c == '_'; }

bool is_identifier(std::string_view name) {
  return !name.empty() && !absl::ascii_isdigit(name[0]) && std::ranges::all_of(name, is_word_character);
}

std::string float_text(float value) { return with_point(fmt::to_string(value)); }
std::string float_text(double value) { return with_point(fmt::to_string(value)); }

std::string exact_float_text(float value) { return FloatBits<float>::text(value); }
std::string exact_float_text(double value) { return FloatBits<double>::text(value); }
bool parse_float(std::string_view text, float& value) {
  return FloatBits<float>::parse(text, value, absl::SimpleAtof);
}
bool parse_float(std::string_view text, double& value) {
  return FloatBits<double>::parse(text, value, absl::SimpleAtod);
}

}  // namespace onnx_lsp
