#include "onnx_lsp/storage/save.h"

#include "onnx_lsp/model/elements.h"
#include "onnx_lsp/model/recast.h"
#include "onnx_lsp/storage/base_save.h"
#include "onnx_lsp/storage/binary.h"
#include "onnx_lsp/storage/data_file.h"
#include "onnx_lsp/storage/new_weights.h"
#include "onnx_lsp/storage/placement.h"
#include "onnx_lsp/storage/weight_files.h"
#include "onnx_lsp/support/platform.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

using TensorPointers = std::vector<TensorProto*>;

Error too_large(const Encoding& encoding) {
  return Error("the model would take {} bytes, and one ONNX file holds at most 2 GB", encoding.size());
}

bool is_external(const TensorProto& tensor) {
  const auto reference = find_reference(tensor);
  return reference && reference->storage == Storage::External;
}

template <class Keep>
TensorPointers tensors_of(Model& model, const Keep& keep) {
  TensorPointers found;
  for_each_tensor(model, [&](const TensorProto& tensor, const std::string&) {
    if (keep(tensor)) found.push_back(const_cast<TensorProto*>(&tensor));
  });
  return found;
}

std::uint64_t bytes_of(const TensorPointers& tensors) {
  std::uint64_t bytes = 0;
  for (const TensorProto* tensor : tensors) bytes += byte_size(*tensor).value_or(0);
  return bytes;
}

/// Lists the stretches of files that a model's external data takes.
auto external_ranges(const Model& model) {
  std::set<std::tuple<std::string, std::uint64_t, std::optional<std::uint64_t>>> ranges;
  for_each_reference(model, Storage::External, [&](const TensorProto& tensor, const Reference& reference) {
    ranges.emplace(reference.location, reference.offset, byte_size(tensor));
  });
  return ranges;
}

class Save {
 public:
  Save(Model& model, const fs::path& target, Notes& notes, const Progress& progress)
      : model_(model),
        target_(target),
        notes_(notes),
        progress_(progress),
        weights_(model),
        own_binary_(model.is_binary   ? model.base
                    : weights_.base() ? weights_.base()->file()
                                      : fs::path()),
        is_in_place_(is_same_entry(own_binary_, target)),
        // If the target is a link to the model, the data belongs beside the model.
        name_(fs::absolute(is_in_place_ && is_link(target) ? own_binary_ : target)),
        draft_(target, FileDraft::Links::Followed) {}

  void run(Placing placing) {
    if (weights_.base() && is_same_file(own_binary_, target_))
      base_save_.emplace(model_, weights_, target_, notes_, progress_.should_stop);
    if (!weights_.base()) note_replaced_base();
    read_replaced();
    Encoding encoding(model_, placing == Placing::Inside);
    const bool is_all_inside = placing == Placing::Inside && encoding.size() <= largest_binary;
    if (is_all_inside) {
      require_external_data();
    } else if (place_weights(placing, encoding.size() > largest_binary) || placing == Placing::Inside) {
      encoding = Encoding(model_);
    }
    if (encoding.size() > largest_binary) throw too_large(encoding);
    total_ = done_ + encoding.size();
    const std::uint64_t start = done_;
    const Sink sink = [&](std::string_view bytes) {
      count(bytes);
      draft_.write(bytes);
    };
    encoding.write(sink, [&](const TensorProto& tensor) {
      const std::uint64_t offset = done_ - start;
      weights_.stream(tensor, sink);
      if (base_save_) base_save_->note_copy(tensor, {"", offset});
    });
    draft_.finish();
    if (!draft_.is_stream()) commit(is_all_inside ? std::set<std::string>() : external_files(model_));
  }

 private:
  void count(std::string_view bytes) {
    if (progress_.should_stop && progress_.should_stop()) throw Cancelled();
    if (progress_.report)
      progress_.report(static_cast<double>(done_) / static_cast<double>(std::max(total_, done_ + 1)));
    done_ += bytes.size();
  }

  [[nodiscard]] fs::path beside(const std::string& location) const {
    return path_from(name_.parent_path(), location);
  }

  /// A text that has its own weights may replace a base that has changed, but not without a word.
  void note_replaced_base() {
    if (model_.is_binary || !model_.made_from) return;
    for (const fs::path& file : base_candidates(model_, model_.made_from->location) | std::views::take(1)) {
      if (is_same_file(file, target_))
        notes_.push_back(fmt::format("{} had changed since this text was made from it, and is now replaced",
                                     quote(target_.filename().string())));
    }
  }

  /// Finds out which external data the binary at the target has.
  void read_replaced() {
    // A save over a base removes no file, so it need not spend the time.
    if (base_save_) return;
    const auto replaced = binary_at(name_);
    if (!replaced) return;
    replaced_files_ = external_files(*replaced);
    has_same_ranges_ = external_ranges(*replaced) == external_ranges(model_);
    // A text without its first comment has no base, and still stands for the binary whose data it shares.
    if (own_binary_.empty() && !model_.is_binary)
      is_in_place_ = std::ranges::any_of(external_files(model_), [&](const std::string& location) {
        return replaced_files_.contains(location) &&
               is_same_file(path_from(model_.folder, location), beside(location));
      });
  }

  void require_external_data() {
    bool has_doubt = false;
    for (const TensorProto* tensor : tensors_of(model_, is_external)) {
      require_weight(weights_, *tensor);
      if (const auto doubt = weights_.length_doubt(*tensor); doubt && !std::exchange(has_doubt, true))
        notes_.push_back(fmt::format("{}: {}", quote(tensor->name()), *doubt));
    }
  }

  /// A text may be saved in its own folder without its external data, since nothing is lost by that. Gives
  /// whether it has to be.
  bool does_without_data(Placing placing) {
    if (model_.is_binary || placing != Placing::AsTheyAre ||
        (!is_in_place_ && !is_same_file(name_.parent_path(), model_.folder / ".")))
      return false;
    bool is_missing = false;
    for (const std::string& location : external_files(model_)) {
      if (confined_path(name_.parent_path(), location) == resolved_or_empty(name_))
        throw Error("{} holds the model's external data; choose another name", quote(location));
      try {
        std::ignore = weights_.external_path(location);
      } catch (const Error& error) {
        notes_.emplace_back(error.what());
        is_missing = true;
      }
    }
    return is_missing;
  }

  /// Whether the external data can stay in its files. A binary's can only if it uses all that it did. A
  /// text's has to, so that each earlier version of the text still means what it did.
  bool can_keep_files(const TensorPointers& external) {
    return is_in_place_ && (has_same_ranges_ || !model_.is_binary) &&
           std::ranges::none_of(external, [](const TensorProto* each) { return is_recast(*each); }) &&
           std::ranges::all_of(external_files(model_), [&](const std::string& location) {
             return is_same_file(weights_.external_path(location), beside(location));
           });
  }

  /// Whether the weights that passes have made belong in external data, as those of the input were.
  bool moves_new_weights() {
    if (!model_.is_binary || model_.base.empty()) return false;
    const auto input = binary_at(model_.base);
    return input && !external_files(*input).empty();
  }

  /// Chooses the weights that go out of the model's own file.
  TensorPointers choose_weights(Placing placing, bool is_too_large, std::optional<Placement>& placement) {
    TensorPointers chosen = tensors_of(model_, [](const TensorProto& each) {
      return byte_size(each) > largest_inline_tensor && !is_external(each);
    });
    if (placing != Placing::Outside && !is_too_large) {
      std::erase_if(chosen,
                    [](const TensorProto* each) { return find_reference(*each) && !is_new_weight(*each); });
      if (chosen.empty() || !moves_new_weights()) return {};
    }
    placement.emplace(model_);
    std::erase_if(chosen, [&](const TensorProto* each) { return placement->must_be_inside(*each); });
    TensorPointers usual = chosen;
    std::erase_if(usual, [&](const TensorProto* each) { return !placement->is_loaded_everywhere(*each); });
    return bytes_of(chosen) - bytes_of(usual) > largest_binary ? chosen : usual;
  }

  /// Settles where each weight goes, and writes the data file. Gives whether any tensor has changed.
  bool place_weights(Placing placing, bool is_too_large) {
    TensorPointers external = tensors_of(model_, is_external);
    if (draft_.is_stream()) {
      if (placing == Placing::Outside)
        throw Error("no external data can lie beside {}", quote(target_.string()));
      require_external_data();
      return false;
    }
    if (placing == Placing::Inside && !external.empty()) {
      notes_.emplace_back("the model would be over 2 GB, so its external data stays external");
      is_too_large = Encoding(model_).size() > largest_binary;
    }
    std::optional<Placement> placement;
    TensorPointers moved = choose_weights(placing, is_too_large, placement);
    if (placing == Placing::Outside && moved.empty() && external.empty())
      notes_.emplace_back("the model has no weight that can be external data");
    const bool lacks_data = !external.empty() && does_without_data(placing);
    if (lacks_data) external.clear();
    if (!lacks_data && (model_.is_binary || !is_in_place_)) require_external_data();
    const bool keeps_files = lacks_data || (moved.empty() && can_keep_files(external));
    // A text's plain save changes nothing that the text says.
    if (moved.empty() &&
        (external.empty() || (keeps_files && !model_.is_binary && placing != Placing::Outside)))
      return false;

    if (!placement) placement.emplace(model_);
    const size_t brought_in = std::erase_if(external, [&](TensorProto* each) {
      if (!placement->must_be_inside(*each)) return false;
      *each = weights_.load(*each);
      return true;
    });
    if (moved.empty() && (keeps_files || external.empty())) return brought_in > 0;
    moved.insert(moved.end(), external.begin(), external.end());
    const absl::flat_hash_set<const TensorProto*> is_moved(moved.begin(), moved.end());
    const std::string name =
        write_data(tensors_of(model_, [&](const TensorProto& each) { return is_moved.contains(&each); }));
    if (name != name_.filename().string() + ".data" && name != preferred_name())
      notes_.push_back(fmt::format("the weights are in {}, since {} is still needed", quote(name),
                                   quote(name_.filename().string() + ".data")));
    else if (placing == Placing::Outside || is_too_large)
      notes_.push_back(fmt::format("{} weights are in {}",
                                   is_too_large ? "the model is over 2 GB, so its" : "the", quote(name)));
    return true;
  }

  /// Whether a data file is needed by nothing but the binary that this save replaces.
  bool may_replace(const fs::path& file) {
    if ((is_present(file) && !is_file(file)) || is_same_file(file, target_)) return false;
    // An earlier version of a text, which an undo brings back, may name any file beside its base.
    if (is_in_place_ ? !model_.is_binary : is_read_by(model_, file)) return false;
    return !find_user_beside(file, target_);
  }

  /// A model that is rewritten in place keeps a name such as `model.onnx_data`, which its users look for.
  [[nodiscard]] std::string preferred_name() const {
    if (!is_in_place_ || !model_.is_binary || replaced_files_.size() != 1) return "";
    const std::string& name = *replaced_files_.begin();
    const bool is_named_after_model =
        name.starts_with(name_.stem().string() + ".") && fs::path(name).filename() == name;
    return is_named_after_model && !is_data_file_name(name, name_) ? name : "";
  }

  std::string write_data(const TensorPointers& tensors) {
    // Loaders look for the data beside whichever of the two paths they are given.
    if (!is_same_file(draft_.file().parent_path(), name_.parent_path()))
      throw Error(
          "{} is a link into another folder, so its external data has no one place; write to the file that "
          "it leads to, or to another name",
          quote(target_.string()));
    data_.emplace(name_, preferred_name(), [&](const fs::path& file) { return may_replace(file); });
    // Whoever may not read the model may not read its weights.
    data_->draft()->restrict_like(draft_);
    total_ = bytes_of(tensors_of(model_, [](const TensorProto&) { return true; }));
    std::vector<std::uint64_t> offsets;
    offsets.reserve(tensors.size());
    for (const TensorProto* tensor : tensors)
      offsets.push_back(data_->add(weights_, *tensor, [&](std::string_view piece) { count(piece); }));
    std::string name = data_->finish();
    for (size_t at = 0; at < tensors.size(); ++at) {
      if (base_save_) base_save_->note_copy(*tensors[at], {name, offsets[at]});
      refer_to_external(*tensors[at], name, offsets[at]);
    }
    return name;
  }

  /// Puts the drafts in place, and removes the data files that only the replaced binary used.
  void commit(const std::set<std::string>& used) {
    std::vector<fs::path> stale;
    for (const std::string& location : replaced_files_) {
      const auto is_it = [&](const std::string& each) {
        return each == location || is_same_file(beside(each), beside(location));
      };
      if (std::ranges::any_of(used, is_it)) continue;
      if (is_data_file_name(location, name_) && may_replace(beside(location)))
        stale.push_back(beside(location));
      else if (is_in_place_)
        notes_.push_back(
            fmt::format("the model no longer uses {}, which still has the old weights", quote(location)));
    }
    count({});
    if (base_save_) base_save_->read_draft(draft_.file());
    FileDraft* data = data_ ? data_->draft() : nullptr;
    std::optional<FolderLock> lock;
    if (base_save_ || data != nullptr) lock.emplace(draft_.file().parent_path());
    if (base_save_) base_save_->record();
    data != nullptr ? draft_.commit_with(*data) : draft_.commit();
    std::ranges::for_each(stale, remove_file);
  }

  Model& model_;
  const fs::path& target_;
  Notes& notes_;
  const Progress& progress_;
  WeightReader weights_;
  /// The binary that the model was read from, or that its text was made from. It is empty if there is none.
  const fs::path own_binary_;
  /// Whether the save replaces the binary that the model stands for.
  bool is_in_place_;
  /// The path that the data file lies beside, and is named after.
  const fs::path name_;
  FileDraft draft_;
  std::optional<DataFile> data_;
  std::optional<BaseSave> base_save_;
  /// The external data files of the binary that is replaced, and whether the model uses just the same bytes.
  std::set<std::string> replaced_files_;
  bool has_same_ranges_ = false;
  std::uint64_t done_ = 0;
  std::uint64_t total_ = 0;
};

}  // namespace

void write_binary(const Model& model, const Sink& sink) {
  require_data(model);
  const Encoding encoding(model);
  if (encoding.size() > largest_binary) throw too_large(encoding);
  WeightReader weights(model);
  encoding.write(sink, [&](const TensorProto& tensor) { weights.stream(tensor, sink); });
}

void save_binary(Model model, const fs::path& target, Placing placing, Notes& notes,
                 const Progress& progress) {
  require_data(model);
  Save(model, target, notes, progress).run(placing);
}

std::set<std::string> external_files(const Model& model) {
  std::set<std::string> locations;
  for_each_reference(model, Storage::External, [&](const TensorProto&, const Reference& reference) {
    if (!reference.location.empty()) locations.insert(reference.location);
  });
  return locations;
}

}  // namespace onnx_lsp
