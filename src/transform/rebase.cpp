#include "onnx_lsp/transform/rebase.h"

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "onnx_lsp/print/text.h"
#include "onnx_lsp/storage/binary.h"
#include "onnx_lsp/storage/weights.h"
#include "onnx_lsp/support/spelling.h"
#include "onnx_lsp/syntax/tokens.h"
#include "onnx_lsp/transform/convert.h"

namespace onnx_lsp {
namespace {

constexpr std::string_view reference_start = R"(["location": )";
constexpr std::string_view lost_reference = R"(["omitted": "the new model does not have this weight"])";

bool is_reference(std::string_view token) { return token.starts_with(reference_start); }

/// A tensor of a text: its elements or its reference, and the tokens before those on their line, which name
/// it and give its type.
struct Tensor {
  std::string heading;
  std::string_view data;
};

std::vector<Tensor> tensors_in(std::string_view text) {
  std::vector<Tensor> found;
  for (const Tokens& line : logical_lines(text)) {
    std::string heading;
    for (const Token& token : line) {
      if (is_reference(token.text) || (token.text.starts_with('{') && token.text.size() > 1)) {
        found.push_back({std::exchange(heading, ""), token.text});
      } else if (!token.is_comment()) {
        (heading += token.text) += ' ';
      }
    }
  }
  return found;
}

/// Lists the data of tensors by their headings. The data is empty where several have one heading.
absl::flat_hash_map<std::string, std::string_view> by_heading(const std::vector<Tensor>& tensors) {
  absl::flat_hash_map<std::string, std::string_view> found;
  for (const auto& [heading, data] : tensors) {
    if (const auto [entry, is_new] = found.try_emplace(heading, data); !is_new) entry->second = "";
  }
  return found;
}

/// Gives a text the data that the same tensors have in the new model, wherever the user has not changed it.
/// Every export changes the weights, so without this, a tensor that was renamed, moved or deleted would be a
/// conflict. A reference that has no partner is taken out: in the new model's files, it would point to other
/// bytes.
class NewWeights {
 public:
  /// `old_texts` are the earlier versions of `edited`. All the texts must outlive this.
  NewWeights(const std::vector<std::string_view>& old_texts, std::string_view edited,
             std::string_view new_text, const std::string& old_location)
      : to_old_model_(std::string(reference_start) + text_line(old_location)),
        new_(by_heading(tensors_in(new_text))) {
    for (const std::string_view text : old_texts) {
      const std::vector<Tensor> tensors = tensors_in(text);
      const auto unique = by_heading(tensors);
      for (const auto& [heading, data] : tensors) {
        const auto partner = new_.find(heading);
        if (is_reference(data)) references_.try_emplace(data, lost_reference);
        if (partner == new_.end() || partner->second.empty() || unique.at(heading).empty()) continue;
        if (is_reference(data)) {
          references_[data] = partner->second;
        } else if (old_.try_emplace(heading, data).second) {
          headings_[data].push_back(heading);
        } else if (old_.at(heading) != data) {
          edited_.insert(heading);
        }
      }
    }
    for (const auto& [heading, data] : tensors_in(edited)) {
      if (old_.contains(heading) && old_.at(heading) != data) edited_.insert(heading);
    }
  }

  [[nodiscard]] std::string applied_to(std::string_view text) const {
    const std::vector<Tensor> tensors = tensors_in(text);
    const auto renamed = renamed_in(tensors);
    const auto updated = [&](const Tensor& tensor) {
      if (const auto found = references_.find(tensor.data); found != references_.end()) return found->second;
      if (tensor.data.starts_with(to_old_model_)) return lost_reference;
      if (old_.contains(tensor.heading))
        return edited_.contains(tensor.heading) ? tensor.data : new_.at(tensor.heading);
      return renamed.contains(tensor.heading) ? renamed.at(tensor.heading) : tensor.data;
    };
    std::string result;
    size_t done = 0;
    for (const Tensor& tensor : tensors) {
      const size_t begin = tensor.data.data() - text.data();
      (result += text.substr(done, begin - done)) += updated(tensor);
      done = begin + tensor.data.size();
    }
    return result += text.substr(done);
  }

 private:
  /// A new name with the elements of a tensor that has gone is that tensor, renamed, and this gives it that
  /// one's new data. Among tensors that had equal elements, only their order tells which is which. If that
  /// does not fit, the data is lost.
  [[nodiscard]] absl::flat_hash_map<std::string, std::string_view> renamed_in(
      const std::vector<Tensor>& tensors) const {
    const auto present = by_heading(tensors);
    const auto is_gone = [&](const std::string& heading) { return !present.contains(heading); };
    absl::flat_hash_map<std::string_view, std::vector<std::string>> alike;
    for (const auto& [heading, data] : tensors) alike[data].push_back(heading);
    absl::flat_hash_map<std::string, std::string_view> renamed;
    for (const auto& [data, old] : headings_) {
      const std::vector<std::string>& now = alike[data];
      auto gone = std::ranges::find_if(old, is_gone);
      if (gone == old.end()) continue;
      auto last = old.begin();
      bool is_in_order = true;
      for (const std::string& heading : now) {
        const auto was = old_.contains(heading) ? std::ranges::find(old, heading) : gone;
        if (was == old.end()) continue;
        is_in_order &= std::exchange(last, was) <= was;
        if (was != gone) continue;
        renamed[heading] = new_.at(*gone);
        gone = std::find_if(gone + 1, old.end(), is_gone);
      }
      for (const std::string& heading : now) {
        if (renamed.contains(heading) && (!is_in_order || gone != old.end()))
          renamed[heading] = lost_reference;
      }
    }
    return renamed;
  }

  /// The start of a reference to a weight inside the old model.
  std::string to_old_model_;
  /// The data of the new model's tensors, and the elements that those had before, by their headings.
  absl::flat_hash_map<std::string, std::string_view> new_;
  absl::flat_hash_map<std::string, std::string_view> old_;
  /// The headings that `old_` has, by their elements.
  absl::flat_hash_map<std::string_view, std::vector<std::string>> headings_;
  /// The headings of the tensors whose elements the user has changed. The merge decides those.
  absl::flat_hash_set<std::string> edited_;
  /// What takes the place of each old reference.
  absl::flat_hash_map<std::string_view, std::string_view> references_;
};

/// Whether a model is, weights and all, the one that the text was made from or one that the text wrote.
bool is_base(const Model& text, const fs::path& file, const ShouldStop& should_stop) {
  if (!Base::is_at(text, file)) return false;
  Model model = read_binary(file);
  seal_references(model, std::nullopt, should_stop);
  const std::string version = version_of(model);
  return version == text.made_from->version || History(text, file).has_written(version);
}

/// Marks as a conflict each line whose weight the new model does not have.
void mark_lost_weights(Merged& merged) {
  std::vector<std::string> lines = absl::StrSplit(merged.text, '\n');
  bool is_in_conflict = false;
  for (std::string& line : lines) {
    if (line.starts_with(conflict_start) || line.starts_with(conflict_end))
      is_in_conflict = line.starts_with(conflict_start);
    if (is_in_conflict || !absl::StrContains(line, lost_reference)) continue;
    line = absl::StrJoin({conflict_start, std::string_view(line), conflict_middle, conflict_end}, "\n");
    ++merged.conflicts;
  }
  merged.text = absl::StrJoin(lines, "\n");
}

}  // namespace

Rebased rebase(std::string_view text, const fs::path& file, CarriedEdits carried, const std::string& window,
               const Progress& progress) {
  const Model edited =
      parse_source(std::make_shared<Text>(std::string(text)), Format::Text, {progress.should_stop}).model;
  if (!edited.made_from)
    throw Error("the text does not name the model that it was made from, in its first comment");
  const BaseLine base = *edited.made_from;
  const auto read = remembered_text(base, TextAs::Read);
  const auto saved = remembered_text(base, TextAs::Saved);

  if (is_base(edited, file, progress.should_stop)) {
    BaseLine moved = base;
    moved.location = file.lexically_normal().generic_string();
    const auto relocated = [&](std::string_view each) {
      return absl::StrReplaceAll(each, {{std::string(reference_start) + text_line(base.location),
                                         std::string(reference_start) + text_line(moved.location)}});
    };
    if (read) remember_text(moved, TextAs::Read, relocated(*read));
    if (saved) remember_text(moved, TextAs::Saved, relocated(*saved));
    return {{relocated(text)}};
  }

  if (!read)
    throw Error(
        "the text that these edits started from was not kept; save them as an .onnxtxt, and compare that "
        "with {}",
        quote(file.filename().string()));
  std::string fresh;
  Notes notes;
  convert(
      read_source(file).model, {.to = Format::Text, .window = window, .progress = progress},
      [&](std::string_view made) { fresh = made; }, notes);
  const auto with_line_feeds = [](std::string_view each) {
    return absl::StrReplaceAll(each, {{"\r\n", "\n"}});
  };
  const std::string first = with_line_feeds(*read);
  const std::string last = with_line_feeds(saved.value_or(*read));
  const std::string now = with_line_feeds(text);
  const NewWeights weights({first, last}, now, fresh, base.location);
  const std::string ours = weights.applied_to(now);
  const std::string last_updated = weights.applied_to(last);
  Rebased result{merge_texts(last_updated, ours, fresh)};
  if (first != last) {
    // The new model may have been made from the saved one. The edits that it has are no longer the user's.
    Merged all =
        merge_texts(with_shared_changes(weights.applied_to(first), last_updated, fresh), ours, fresh);
    result.lacks_saved_edits = all.text != result.text;
    if (carried == CarriedEdits::All) static_cast<Merged&>(result) = std::move(all);
  }
  mark_lost_weights(result);
  return result;
}

}  // namespace onnx_lsp
