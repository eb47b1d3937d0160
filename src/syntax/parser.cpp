#include "onnx_lsp/syntax/parser.h"

#include <absl/strings/ascii.h>

#include "onnx_lsp/syntax/parser_memory.h"

namespace onnx_lsp {
namespace {

// Each time that tree-sitter recovers from an error, it copies all of the error before that one. In a long
// list that takes quadratic time. It shows in the memory that is asked for, which unlike time is the same in
// each run.

/// Between two reports of progress, a parse without errors asks for a fraction of this many bytes.
constexpr size_t most_bytes_a_step = 32 << 10;
/// The parser is lost after this many costly steps in a row.
constexpr int most_costly_steps = 8;
/// At least this many bytes are passed over, and twice as many each further time.
constexpr size_t least_passed_over = 256;
/// This many bytes at the end of a list are still read, since they close it.
constexpr size_t list_end = 128;

struct Watch {
  const ShouldStop& should_stop;
  size_t asked = ParserMemory::bytes_asked();
  int costly_steps = 0;
  size_t offset = 0;

  [[nodiscard]] bool is_lost() const { return costly_steps == most_costly_steps; }

  static bool should_pause(TSParseState* state) {
    auto& watch = *static_cast<Watch*>(state->payload);
    const size_t before = std::exchange(watch.asked, ParserMemory::bytes_asked());
    watch.costly_steps = watch.asked - before > most_bytes_a_step ? watch.costly_steps + 1 : 0;
    watch.offset = state->current_byte_offset;
    return watch.is_lost() || (watch.should_stop && watch.should_stop());
  }
};

/// Gives the rest of the list that `offset` is in, but for its end. Both edges are just after a separator.
TextRange rest_of_list(std::string_view text, size_t offset, size_t least) {
  const auto past = [&](std::string_view marks, size_t from) {
    return std::min(text.find_first_of(marks, from), text.size() - 1) + 1;
  };
  const size_t begin = past(",\n", offset);
  size_t end = past("\n", begin);
  while (end < text.size() && absl::StripTrailingAsciiWhitespace(text.substr(0, end)).ends_with(','))
    end = past("\n", end);
  end = past(",\n", std::max(end - std::min(end, list_end), begin + least));
  return {static_cast<TextOffset>(begin), static_cast<TextOffset>(end)};
}

const char* read_for_parser(void* payload, std::uint32_t offset, TSPoint /*point*/, std::uint32_t* length) {
  const auto& all = *static_cast<std::string_view*>(payload);
  const size_t start = std::min<size_t>(offset, all.size());
  *length = all.size() - start;
  return all.data() + start;
}

}  // namespace

Parsed run_parser(std::string_view text, const Vocabulary& grammar, const ShouldStop& should_stop) {
  const auto memory = std::make_shared<ParserMemory>();
  const ParserMemory::Use use(*memory);
  const std::unique_ptr<TSParser, decltype(&ts_parser_delete)> parser(ts_parser_new(), ts_parser_delete);
  ts_parser_set_language(parser.get(), grammar.language);
  Parsed parsed;
  std::string blanked;
  for (size_t least = least_passed_over;; least = std::min(2 * least, text.size())) {
    Watch watch{should_stop};
    // A parser that has paused goes on from where it was.
    TSTree* const tree = ts_parser_parse_with_options(
        parser.get(), nullptr, {.payload = &text, .read = read_for_parser, .encoding = TSInputEncodingUTF8},
        {.payload = &watch, .progress_callback = Watch::should_pause});
    if (tree != nullptr) {
      parsed.tree = std::shared_ptr<TSTree>(memory, tree);
      return parsed;
    }
    if (!watch.is_lost()) throw Cancelled();
    if (blanked.empty()) text = blanked = text;
    const size_t done = parsed.passed_over.empty() ? 0 : parsed.passed_over.back().end;
    const TextRange rest =
        parsed.passed_over.emplace_back(rest_of_list(text, std::max(watch.offset, done), least));
    std::fill(blanked.begin() + rest.begin, blanked.begin() + rest.end, ' ');
  }
}

}  // namespace onnx_lsp
