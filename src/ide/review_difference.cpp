#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "onnx_lsp/ide/review.h"
#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/long_lists.h"
#include "onnx_lsp/model/recast.h"
#include "onnx_lsp/model/references.h"
#include "onnx_lsp/print/text.h"
#include "onnx_lsp/support/alignment.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/syntax/tokens.h"

namespace onnx_lsp {
namespace {

using LineKind = DifferenceLine::Kind;

/// A tensor with more elements than these is a weight. One with fewer is a factor, a shape or a Resize's
/// scales.
constexpr std::int64_t most_floats_shown = 4;
constexpr std::int64_t most_others_shown = 8;
/// This many unchanged lines are shown on either side of a change.
constexpr size_t context_lines = 2;
/// Fewer unchanged lines than this are not worth a fold.
constexpr size_t least_folded = 2;

/// A line of a model's text, and what tells it from the others: its value's name, and its node's.
struct Line {
  std::string text;
  std::string value;
  std::string node;
};
using Listing = std::vector<Line>;

/// Gives a text that is the same for two versions of a tensor only if their data is.
std::string identity_of(const TensorProto& tensor) {
  const auto reference = find_reference(tensor);
  if (!reference)
    return Checksum::of(fmt::format("{}{}", raw_bytes(tensor), fmt::join(tensor.string_data(), "\n")));
  return fmt::format("{} {} {}", fs::path(reference->location).filename().string(), reference->offset,
                     is_recast(tensor));
}

/// Spells a model in four lists of lines, without the elements of its weights.
struct Outline {
  /// A weight that has other data than it has in `original` is marked as such.
  Outline(const Model& whole, const Outline* original) {
    Model model = whole.copy();
    for_each_tensor(model, [&](const TensorProto& tensor, const std::string& name) {
      leave_out_weight(const_cast<TensorProto&>(tensor), name, original);
    });
    replace_long_lists(model.proto());
    const onnx::ModelProto& proto = model.proto();
    const GraphProto& graph = proto.graph();
    add(signature, fmt::format("ir_version: {}", proto.ir_version()), "ir_version");
    for (const auto& each : proto.opset_import())
      add(signature, fmt::format("opset {} : {}", text_line(each.domain()), each.version()),
          "opset " + each.domain());
    for (const auto& each : graph.input())
      add(signature, "input " + text_declaration(each), "in " + each.name());
    for (const auto& each : graph.output())
      add(signature, "output " + text_declaration(each), "out " + each.name());
    for (const auto& each : graph.initializer())
      add(constants, text_tensor(each, text_name(each.name()), NarrowFloats::AsNumbers), each.name());
    for (const auto& each : graph.sparse_initializer())
      add(constants, text_sparse(each, text_name(each.values().name())), each.values().name());
    for (const auto& each : graph.value_info()) add(types, text_declaration(each), each.name());
    for (const auto& each : graph.node())
      add_node(each.op_type() == "Constant" ? constants : nodes, each, "");
    for (const auto& function : proto.functions()) {
      add(nodes, fmt::format("function {}.{}", printable(function.domain()), printable(function.name())), "");
      for (const auto& each : function.node()) add_node(nodes, each, "  ");
    }
    for (Listing* each : {&constants, &types}) std::ranges::stable_sort(*each, {}, &Line::value);
  }

  void leave_out_weight(TensorProto& tensor, const std::string& name, const Outline* original) {
    if (!find_reference(tensor) && element_count(tensor).value_or(0) <=
                                       (is_float(tensor.data_type()) ? most_floats_shown : most_others_shown))
      return;
    // Sibling subgraphs may each have a tensor of one name.
    const std::string key = fmt::format("{} {} {}", name, tensor.data_type(), tensor.dims());
    const std::string identity = identity_of(tensor);
    identities[key].insert(identity);
    const bool has_new_data = original != nullptr && original->identities.contains(key) &&
                              !original->identities.at(key).contains(identity);
    TensorProto bare;
    bare.set_name(tensor.name());
    bare.set_data_type(tensor.data_type());
    *bare.mutable_dims() = tensor.dims();
    omit_data(bare);
    set_entry(bare, omitted_key, has_new_data ? "new" : "old");
    tensor = std::move(bare);
  }

  static void add(Listing& lines, std::string_view text, const std::string& value,
                  const std::string& node = "") {
    const std::string brief = absl::StrReplaceAll(
        text, {{R"(["omitted": "old"])", "{…}"}, {R"(["omitted": "new"])", "{… other values}"}});
    const size_t first = lines.size();
    for (const std::string_view line : absl::StrSplit(brief, '\n')) lines.push_back({std::string(line)});
    lines[first].value = value;
    lines[first].node = node;
    if (!node.empty()) lines[first].text += "  # " + printable(node);
  }

  /// A node's name is long and rarely changes, so it goes at the end of the line.
  static void add_node(Listing& lines, NodeProto node, const std::string& margin) {
    const std::string name = std::exchange(*node.mutable_name(), "");
    add(lines, margin + text_node(node, margin, NarrowFloats::AsNumbers),
        node.output().empty() ? "" : node.output(0), name);
  }

  Listing signature;
  Listing nodes;
  Listing constants;
  Listing types;
  /// The identities of the weights, by their names and types.
  absl::flat_hash_map<std::string, absl::flat_hash_set<std::string>> identities;
};

/// Gives a line as removed and another as added, with the tokens in which they differ marked.
std::array<DifferenceLine, 2> changed_line(const std::string& old_text, const std::string& new_text) {
  const std::array tokens{tokens_of(old_text), tokens_of(new_text)};
  Alignment pairs(tokens[0].size(), tokens[1].size());
  pairs.pair_by(tokens[0], tokens[1], std::mem_fn(&Token::text));
  std::array lines{DifferenceLine{LineKind::Removed, {""}}, DifferenceLine{LineKind::Added, {""}}};
  const auto add = [&](size_t side, size_t begin, size_t end) {
    std::vector<std::string>& pieces = lines[side].pieces;
    const Tokens& all = tokens[side];
    if (begin < end) {
      pieces.back() += all[begin].space;
      pieces.emplace_back(all[begin].text.data(), all[end - 1].text.data() + all[end - 1].text.size());
      pieces.emplace_back();
    }
    if (end < all.size()) (pieces.back() += all[end].space) += all[end].text;
  };
  for (const Alignment::Gap& gap : pairs.gaps()) {
    add(0, gap.old_begin, gap.old_end);
    add(1, gap.new_begin, gap.new_end);
  }
  return lines;
}

std::vector<DifferenceRun> folded(std::vector<DifferenceLine> lines) {
  std::vector<DifferenceRun> runs(1);
  const auto is_change = [](const DifferenceLine& line) { return line.kind != LineKind::Same; };
  for (auto at = lines.begin(); at != lines.end();) {
    const auto change = std::find_if(at, lines.end(), is_change);
    const size_t after_last = at == lines.begin() ? 0 : context_lines;
    const size_t before_next = change == lines.end() ? 0 : context_lines;
    const auto take = [&](auto end) {
      std::move(std::exchange(at, end), end, std::back_inserter(runs.back().lines));
    };
    if (std::cmp_greater_equal(change - at, after_last + least_folded + before_next)) {
      take(at + after_last);
      runs.push_back({.is_folded = true});
      take(change - before_next);
      runs.emplace_back();
    }
    take(std::find_if_not(change, lines.end(), is_change));
  }
  std::erase_if(runs, [](const DifferenceRun& run) { return run.lines.empty(); });
  return runs;
}

DifferenceSection section(std::string title, bool is_detail, const Listing& before, const Listing& after) {
  Alignment pairs(before.size(), after.size());
  for (const auto key : {&Line::text, &Line::node, &Line::value})
    pairs.pair_by(before, after, std::mem_fn(key));
  DifferenceSection result{std::move(title), is_detail};
  std::vector<DifferenceLine> lines;
  for (const Alignment::Gap& gap : pairs.gaps()) {
    for (size_t at = gap.old_begin; at < gap.old_end; ++at, ++result.removed)
      lines.push_back({LineKind::Removed, {before[at].text}});
    for (size_t at = gap.new_begin; at < gap.new_end; ++at, ++result.added)
      lines.push_back({LineKind::Added, {after[at].text}});
    if (gap.old_end == before.size()) break;
    if (before[gap.old_end].text == after[gap.new_end].text) {
      lines.push_back({LineKind::Same, {after[gap.new_end].text}});
    } else {
      ++result.changed;
      std::ranges::move(changed_line(before[gap.old_end].text, after[gap.new_end].text),
                        std::back_inserter(lines));
    }
  }
  result.runs = folded(std::move(lines));
  return result;
}

}  // namespace

std::vector<DifferenceSection> rewrite_difference(const Snapshot& before, const Snapshot& after) {
  const Outline was(before.model(), nullptr);
  const Outline now(after.model(), &was);
  std::vector<DifferenceSection> sections;
  const auto add = [&](std::string title, bool is_detail, Listing Outline::* lines) {
    DifferenceSection made =
        section(std::move(title), is_detail && !sections.empty(), was.*lines, now.*lines);
    if (made.added + made.removed + made.changed > 0) sections.push_back(std::move(made));
  };
  add("Inputs, outputs and versions", false, &Outline::signature);
  add("Nodes", false, &Outline::nodes);
  add("Weights and constants", true, &Outline::constants);
  add("Declared types", true, &Outline::types);
  return sections;
}

}  // namespace onnx_lsp
