#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>

#include <algorithm>

#include "onnx_lsp/operators/formulas/dim.h"

namespace onnx_lsp {
namespace {

/// A power with a larger exponent than this is unknown.
constexpr int largest_exponent = 8;

/// A longer text is not read as a formula, which also bounds the reader's recursion.
constexpr size_t longest_parsed_formula = 1000;

/// SymPy writes `floor(h/2)`, so a part of a formula may be a fraction.
struct Ratio {
  Dim top;
  Dim bottom = 1;

  [[nodiscard]] Dim whole() const { return exact_div(top, bottom).value_or(Dim()); }
};

Ratio ratio_of(const Ratio& a, const Ratio& b) { return {a.top * b.bottom, a.bottom * b.top}; }
Dim floor_of(const Ratio& ratio) { return floor_div(ratio.top, ratio.bottom); }

class FormulaReader {
 public:
  FormulaReader(std::string_view text, const std::function<Dim(std::string_view)>& find)
      : rest_(text), find_(find) {}

  Dim read() {
    const Ratio value = sum();
    return is_valid_ && absl::StripAsciiWhitespace(rest_).empty() ? value.whole() : Dim();
  }

 private:
  bool take(std::string_view mark) {
    rest_ = absl::StripLeadingAsciiWhitespace(rest_);
    return absl::ConsumePrefix(&rest_, mark);
  }

  Ratio sum() {
    for (Ratio value = product();;) {
      const bool is_plus = take("+");
      if (!is_plus && !take("-")) return value;
      const Ratio next = product();
      value = {value.top * next.bottom + next.top * value.bottom * (is_plus ? 1 : -1),
               value.bottom * next.bottom};
    }
  }

  Ratio product() {
    for (Ratio value = signed_power();;) {
      if (take("//")) {
        value = {floor_of(ratio_of(value, signed_power()))};
      } else if (take("/")) {
        value = ratio_of(value, signed_power());
      } else if (take("%")) {
        value = {floor_mod(value.whole(), signed_power().whole())};
      } else if (take("*")) {
        const Ratio next = signed_power();
        value = {value.top * next.top, value.bottom * next.bottom};
      } else {
        return value;
      }
    }
  }

  Ratio signed_power() {
    if (take("-")) return ratio_of(signed_power(), {-1});
    Ratio base = operand();
    if (!take("**")) return base;
    const std::int64_t exponent = signed_power().whole().integer().value_or(-1);
    return exponent < 0 || exponent > largest_exponent
               ? Ratio{}
               : Ratio{onnx_lsp::product(Dims(exponent, base.whole()))};
  }

  Ratio operand() {
    if (take("(")) {
      const Ratio inside = sum();
      is_valid_ &= take(")");
      return inside;
    }
    const auto word = rest_.substr(0, std::ranges::find_if_not(rest_, [](char c) {
                                        return absl::ascii_isalnum(c) || c == '_';
                                      }) - rest_.begin());
    rest_.remove_prefix(word.size());
    if (std::int64_t number = 0; absl::SimpleAtoi(word, &number)) return {number};
    if (take("(")) return call(absl::AsciiStrToLower(word));
    Dim symbol = word.empty() ? Dim() : find_(word);
    is_valid_ &= symbol.is_known();
    return {std::move(symbol)};
  }

  Ratio call(const std::string& name) {
    Ratio value = sum();
    if (name == "min" || name == "max") {
      while (take(",")) {
        const Dim first = value.whole();
        const Dim next = sum().whole();
        value = {name == "min" ? min(first, next) : max(first, next)};
      }
    } else if (name == "floor" || name == "floortoint") {
      value = {floor_of(value)};
    } else if (name == "ceiling" || name == "ceil" || name == "ceiltoint") {
      value = {ceil_div(value.top, value.bottom)};
    } else if ((name == "mod" || name == "pythonmod") && take(",")) {
      value = {floor_mod(value.whole(), sum().whole())};
    } else if (name == "inttruediv" && take(",")) {
      value = ratio_of(value, sum());
    } else {
      is_valid_ = false;
    }
    is_valid_ &= take(")");
    return value;
  }

  std::string_view rest_;
  const std::function<Dim(std::string_view)>& find_;
  bool is_valid_ = true;
};

}  // namespace

Dim parse_dim(std::string_view text, const std::function<Dim(std::string_view)>& find) {
  return text.size() > longest_parsed_formula ? Dim() : FormulaReader(text, find).read();
}

}  // namespace onnx_lsp
