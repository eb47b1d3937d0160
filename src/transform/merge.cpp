#include "onnx_lsp/transform/merge.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include "onnx_lsp/model/references.h"
#include "onnx_lsp/support/alignment.h"
#include "onnx_lsp/support/fingerprint.h"
#include "onnx_lsp/syntax/tokens.h"

namespace onnx_lsp {
namespace {

using TokenLines = std::vector<Tokens>;
using TokenRun = std::span<const Token>;

/// A line that has lost its name is sought among this many lines of the other version.
constexpr size_t most_lines_tried = 8;

bool is_code(const Token& token) { return !token.is_comment(); }
bool same_tokens(TokenRun a, TokenRun b) { return std::ranges::equal(a, b, {}, &Token::text, &Token::text); }
bool has_token(const Tokens& line, std::string_view text) {
  return std::ranges::find(line, text, &Token::text) != line.end();
}

std::string without_spaces(const Tokens& line) {
  return absl::StrJoin(line, " ", [](std::string* text, const Token& token) { *text += token.text; });
}

/// Gives a key for what a line defines or declares, or an empty one for any other line.
std::string name_of(const Tokens& line) {
  if (line.front().text.starts_with(base_mark)) return std::string(base_mark);
  if (const auto sign = std::ranges::find(line, "=", &Token::text);
      sign != line.end() && sign != line.begin())
    return fmt::format("value {}", std::prev(sign)->text);
  if (has_token(line, "=>")) return "signature";
  if (line.size() > 1 && line[1].text == ":") return fmt::format("field {}", line[0].text);
  const auto comma = std::ranges::find(line, ",", &Token::text);
  return comma != line.end() && comma != line.begin() ? fmt::format("type of {}", std::prev(comma)->text)
                                                      : "";
}

std::string_view label_of(const Tokens& line) {
  return line.front().text.starts_with('[') ? line.front().text : "";
}

/// Gives the share of two lines' tokens that both have, without punctuation and comments.
double likeness(const Tokens& a, const Tokens& b) {
  const auto words = [](const Tokens& line) {
    std::vector<std::string_view> found;
    for (const Token& token : line) {
      if (is_code(token) && (token.text.size() > 1 || !absl::ascii_ispunct(token.text[0])))
        found.push_back(token.text);
    }
    std::ranges::sort(found);
    return found;
  };
  const auto first = words(a);
  const auto second = words(b);
  std::vector<std::string_view> shared;
  std::ranges::set_intersection(first, second, std::back_inserter(shared));
  return static_cast<double>(shared.size()) / std::max({first.size(), second.size(), size_t{1}});
}

Alignment pair_lines(const TokenLines& before, const TokenLines& after) {
  Alignment pairs(before.size(), after.size());
  pairs.pair_by(before, after, without_spaces);
  pairs.pair_by(before, after, name_of);
  pairs.pair_by(before, after, label_of);
  for (Alignment::Gap gap : pairs.gaps()) {
    for (size_t was = gap.old_begin; was < gap.old_end; ++was) {
      for (size_t now = gap.new_begin; now < std::min(gap.new_end, gap.new_begin + most_lines_tried); ++now) {
        if (likeness(before[was], after[now]) <= 0.5) continue;
        pairs.pair(was, now);
        gap.new_begin = now + 1;
        break;
      }
    }
  }
  return pairs;
}

/// Gives each node's first result a hash of what it is: its operator with the weights that it reads, or else
/// with what its inputs are.
absl::flat_hash_map<std::string_view, Fingerprint> identities_of(const TokenLines& lines) {
  absl::flat_hash_map<std::string_view, Fingerprint> found;
  absl::flat_hash_set<std::string_view> weights;
  for (const Tokens& line : lines) {
    const auto sign = std::ranges::find(line, "=", &Token::text);
    const auto inputs = std::ranges::find(sign, line.end(), "(", &Token::text);
    if (sign == line.end() || sign == line.begin()) continue;
    if (inputs == line.end()) {
      weights.insert(std::prev(sign)->text);
      continue;
    }
    std::vector<std::string_view> stored;
    std::vector<Fingerprint> computed;
    for (auto input = inputs + 1; input != line.end() && input->text != ")"; ++input) {
      if (weights.contains(input->text)) stored.push_back(input->text);
      computed.push_back(found.contains(input->text) ? found[input->text] : fingerprint(input->text));
    }
    if (!stored.empty()) computed.clear();
    found[std::prev(sign)->text] = fingerprint(std::next(sign)->text, stored, computed);
  }
  return found;
}

/// Finds the names that a new export has handed on to other nodes, as an exporter that numbers its values
/// does once a layer is added.
absl::flat_hash_set<std::string_view> reused_names(const TokenLines& before, const TokenLines& after) {
  const auto old = identities_of(before);
  const auto now = identities_of(after);
  absl::flat_hash_set<Fingerprint> moved;
  for (const auto& [name, identity] : now) {
    if (!old.contains(name) || old.at(name) != identity) moved.insert(identity);
  }
  absl::flat_hash_set<std::string_view> reused;
  for (const auto& [name, identity] : old) {
    if (now.contains(name) && now.at(name) != identity && moved.contains(identity)) reused.insert(name);
  }
  return reused;
}

/// The items that lie between two which all three versions have, in each of the two edited ones.
struct Gaps {
  Alignment::Gap ours;
  Alignment::Gap theirs;
};

/// Calls `between` for each stretch of the ancestor's items that a version lacks, and `at` for each item that
/// both have.
void walk_both(size_t count, const Alignment& ours, const Alignment& theirs,
               const std::function<void(const Gaps&)>& between, const std::function<void(size_t)>& at) {
  const Gaps ends{ours.gaps().back(), theirs.gaps().back()};
  Gaps next;
  for (size_t item = 0; item <= count; ++item) {
    const bool is_end = item == count;
    if (!is_end && (ours[item] == Alignment::unpaired || theirs[item] == Alignment::unpaired)) continue;
    next.ours.old_end = next.theirs.old_end = item;
    next.ours.new_end = is_end ? ends.ours.new_end : ours[item];
    next.theirs.new_end = is_end ? ends.theirs.new_end : theirs[item];
    between(next);
    if (!is_end) at(item);
    for (Alignment::Gap* each : {&next.ours, &next.theirs})
      *each = {.old_begin = item + 1, .new_begin = each->new_end + 1};
  }
}

/// A part of a merged text, in three versions, which differ where the two edits do.
struct Piece {
  /// These two have all the changes that do not conflict, and one side's where they do.
  Tokens ours;
  Tokens theirs;
  /// This has only the changes that both sides made.
  Tokens shared;

  void add(TokenRun for_ours, TokenRun for_theirs, TokenRun for_shared) {
    ours.insert(ours.end(), for_ours.begin(), for_ours.end());
    theirs.insert(theirs.end(), for_theirs.begin(), for_theirs.end());
    shared.insert(shared.end(), for_shared.begin(), for_shared.end());
  }

  /// Adds three versions of something that is merged whole.
  void merge(TokenRun ancestor, TokenRun our_run, TokenRun their_run) {
    if (same_tokens(our_run, their_run)) return add(our_run, our_run, our_run);
    add(same_tokens(our_run, ancestor) ? their_run : our_run,
        same_tokens(their_run, ancestor) ? our_run : their_run, ancestor);
  }
};

Piece merge_line(const Tokens& ancestor, const Tokens& ours, const Tokens& theirs) {
  Piece piece;
  // An exporter that numbers its values may have given the name to quite another node.
  const bool is_other_node =
      has_token(ancestor, "(") && !has_token(ancestor, "=>") && likeness(ancestor, theirs) < 0.5;
  if (same_tokens(ancestor, theirs)) {
    piece.add(ours, ours, ancestor);
  } else if (is_other_node || text_of(ancestor) == text_of(ours)) {
    piece.merge(ancestor, ours, theirs);
  } else {
    const auto pair_tokens = [&](const Tokens& edited) {
      Alignment pairs(ancestor.size(), edited.size());
      pairs.pair_by(ancestor, edited, std::mem_fn(&Token::text));
      return pairs;
    };
    const Alignment in_ours = pair_tokens(ours);
    const Alignment in_theirs = pair_tokens(theirs);
    const auto between = [&](const Gaps& gaps) {
      const TokenRun old_run = TokenRun(ancestor).first(gaps.ours.old_end).subspan(gaps.ours.old_begin);
      const TokenRun our_run = TokenRun(ours).first(gaps.ours.new_end).subspan(gaps.ours.new_begin);
      const TokenRun their_run = TokenRun(theirs).first(gaps.theirs.new_end).subspan(gaps.theirs.new_begin);
      if (our_run.size() != old_run.size() || their_run.size() != old_run.size())
        return piece.merge(old_run, our_run, their_run);
      for (size_t at = 0; at < old_run.size(); ++at)
        piece.merge(old_run.subspan(at, 1), our_run.subspan(at, 1), their_run.subspan(at, 1));
    };
    walk_both(ancestor.size(), in_ours, in_theirs, between, [&](size_t at) {
      const Token& own = ours[in_ours[at]];
      const TokenRun spaced(own.space != ancestor[at].space ? &own : &theirs[in_theirs[at]], 1);
      piece.add(spaced, spaced, spaced);
    });
  }
  return piece;
}

/// Gives each list that ends on a line of its own a comma after its last entry, so that an entry is spelt
/// the same wherever it stands.
TokenLines with_last_commas(TokenLines lines) {
  Tokens* last = nullptr;
  for (Tokens& line : lines) {
    if (line.front().text == ">" && last != nullptr) {
      const auto end = std::ranges::find_if(*last | std::views::reverse, is_code).base();
      if (std::prev(end)->text != "<") last->insert(end, Token{"", ","});
    }
    if (is_code(line.front())) last = &line;
  }
  return lines;
}

/// Undoes `with_last_commas` in some lines, and gives their first token of code. `next` is the token of code
/// that follows them.
std::string_view drop_last_commas(Tokens& tokens, std::string_view next) {
  for (auto at = tokens.end(); at != tokens.begin();) {
    if (!is_code(*--at)) continue;
    if (std::exchange(next, at->text) == ">" && at->text == ",") at = tokens.erase(at);
  }
  return next;
}

/// Spells both versions of some lines between the markers, but for the lines at either end that are equal.
std::string conflict_text(const Piece& piece) {
  const std::array texts{text_of(piece.ours), text_of(piece.theirs)};
  const std::vector<std::string_view> ours = absl::StrSplit(texts[0], '\n');
  const std::vector<std::string_view> theirs = absl::StrSplit(texts[1], '\n');
  const auto [our_begin, their_begin] = std::ranges::mismatch(ours, theirs);
  const auto [our_end, their_end] = std::mismatch(ours.rbegin(), std::reverse_iterator(our_begin),
                                                  theirs.rbegin(), std::reverse_iterator(their_begin));
  std::vector<std::string_view> lines(ours.begin(), our_begin);
  lines.push_back(conflict_start);
  lines.insert(lines.end(), our_begin, our_end.base());
  lines.push_back(conflict_middle);
  lines.insert(lines.end(), their_begin, their_end.base());
  lines.push_back(conflict_end);
  lines.insert(lines.end(), our_end.base(), ours.end());
  return absl::StrJoin(lines, "\n");
}

class Merger {
 public:
  Merger(std::string_view ancestor, std::string_view ours, std::string_view theirs)
      : ancestor_(read(ancestor)),
        ours_(ancestor_, read(ours)),
        theirs_(ancestor_, read(theirs)),
        reused_(reused_names(ancestor_, theirs_.lines)) {
    walk_both(ancestor_.size(), ours_.pairs, theirs_.pairs, std::bind_front(&Merger::merge_gap, this),
              [&](size_t at) {
                const Tokens& own = ours_.lines[ours_.pairs[at]];
                const Tokens& other = theirs_.lines[theirs_.pairs[at]];
                const bool is_doubtful = !same_tokens(own, ancestor_[at]) && !same_tokens(own, other) &&
                                         (has_reused_name(own) || has_reused_name(ancestor_[at]));
                pieces_.push_back(is_doubtful ? Piece{with_warning(own), other, ancestor_[at]}
                                              : merge_line(ancestor_[at], own, other));
              });
    for (std::array<std::string_view, 3> following; Piece& piece : pieces_ | std::views::reverse) {
      following = {drop_last_commas(piece.ours, following[0]), drop_last_commas(piece.theirs, following[1]),
                   drop_last_commas(piece.shared, following[2])};
    }
  }

  [[nodiscard]] Merged merged() const {
    Merged result;
    for (const Piece& piece : pieces_) {
      const bool is_conflict = !same_tokens(piece.ours, piece.theirs);
      result.conflicts += static_cast<int>(is_conflict);
      result.text += is_conflict ? conflict_text(piece) : text_of(piece.ours);
    }
    result.text = result.text.erase(0, 1) + "\n";
    return result;
  }

  [[nodiscard]] std::string shared() const {
    std::string text;
    for (const Piece& piece : pieces_) text += text_of(piece.shared);
    return text.erase(0, 1) + "\n";
  }

 private:
  /// A line that only an edited version has, and the number of the ancestor's lines that come before it.
  using Added = std::pair<size_t, const Tokens*>;

  struct Version {
    Version(const TokenLines& ancestor, TokenLines read)
        : lines(std::move(read)), pairs(pair_lines(ancestor, lines)) {}

    [[nodiscard]] std::vector<Added> added_in(const Alignment::Gap& gap) const {
      std::vector<Added> added;
      size_t line = gap.new_begin;
      for (size_t at = gap.old_begin, before = at; at <= gap.old_end; ++at) {
        if (at < gap.old_end && pairs[at] == Alignment::unpaired) continue;
        for (; line < (at < gap.old_end ? pairs[at] : gap.new_end); ++line)
          added.emplace_back(before, &lines[line]);
        ++line;
        before = at + 1;
      }
      return added;
    }

    [[nodiscard]] Tokens tokens_in(const Alignment::Gap& gap) const {
      auto tokens = std::span(lines).first(gap.new_end).subspan(gap.new_begin) | std::views::join;
      return {tokens.begin(), tokens.end()};
    }

    TokenLines lines;
    Alignment pairs;
  };

  /// Each line carries the line break before it, so the first is given one too.
  TokenLines read(std::string_view text) {
    return with_last_commas(logical_lines(texts_.emplace_back("\n" + std::string(text))));
  }

  [[nodiscard]] bool has_reused_name(const Tokens& line) const {
    return std::ranges::any_of(line, [&](const Token& each) { return reused_.contains(each.text); });
  }

  static Tokens with_warning(Tokens edit) {
    edit.insert(
        edit.begin(),
        {"\n  ", "# The new model gives these names to other nodes, so check where this edit belongs."});
    return edit;
  }

  /// Merges a stretch in which each of the ancestor's lines is gone from one version at least.
  void merge_gap(const Gaps& gaps) {
    const std::vector<Added> ours = ours_.added_in(gaps.ours);
    const std::vector<Added> theirs = theirs_.added_in(gaps.theirs);
    std::vector<Added> shared;
    bool is_edit_of_deleted = false;
    bool is_deleted_twice = false;
    bool is_doubtful = false;
    for (size_t at = gaps.ours.old_begin; at < gaps.ours.old_end; ++at) {
      const Version& keeper = ours_.pairs[at] != Alignment::unpaired ? ours_ : theirs_;
      if (keeper.pairs[at] == Alignment::unpaired) {
        is_deleted_twice = true;
        continue;
      }
      is_doubtful |= &keeper == &theirs_ && has_reused_name(ancestor_[at]);
      is_edit_of_deleted |= !same_tokens(ancestor_[at], keeper.lines[keeper.pairs[at]]);
      shared.emplace_back(at + 1, &ancestor_[at]);
    }
    absl::flat_hash_set<std::string> their_lines;
    absl::flat_hash_set<std::string> their_names;
    for (const Tokens* line : theirs | std::views::values) {
      their_lines.insert(without_spaces(*line));
      their_names.insert(name_of(*line));
    }
    their_names.erase("");
    size_t added_twice = 0;
    bool is_named_twice = false;
    for (const Added& each : ours) {
      is_named_twice |= their_names.contains(name_of(*each.second));
      const bool is_own = !their_lines.contains(without_spaces(*each.second));
      is_doubtful |= is_own && has_reused_name(*each.second);
      if (is_own) continue;
      ++added_twice;
      shared.push_back(each);
    }
    const bool have_own_lines = added_twice < ours.size() && added_twice < theirs.size();
    Piece& piece = pieces_.emplace_back();
    piece.shared = in_order(std::move(shared));
    if (is_doubtful || is_edit_of_deleted ||
        (have_own_lines && (is_deleted_twice || is_named_twice || added_twice > 0))) {
      piece.ours = is_doubtful ? with_warning(ours_.tokens_in(gaps.ours)) : ours_.tokens_in(gaps.ours);
      piece.theirs = theirs_.tokens_in(gaps.theirs);
      return;
    }
    std::vector<Added> added = added_twice < ours.size() ? ours : theirs;
    if (have_own_lines) added.insert(added.end(), theirs.begin(), theirs.end());
    piece.ours = piece.theirs = in_order(std::move(added));
  }

  static Tokens in_order(std::vector<Added> lines) {
    std::ranges::stable_sort(lines, {}, &Added::first);
    Tokens tokens;
    for (const Tokens* line : lines | std::views::values)
      tokens.insert(tokens.end(), line->begin(), line->end());
    return tokens;
  }

  std::deque<std::string> texts_;
  const TokenLines ancestor_;
  const Version ours_;
  const Version theirs_;
  const absl::flat_hash_set<std::string_view> reused_;
  std::vector<Piece> pieces_;
};

}  // namespace

Merged merge_texts(std::string_view ancestor, std::string_view ours, std::string_view theirs) {
  return Merger(ancestor, ours, theirs).merged();
}

std::string with_shared_changes(std::string_view ancestor, std::string_view ours, std::string_view theirs) {
  return Merger(ancestor, ours, theirs).shared();
}

}  // namespace onnx_lsp
