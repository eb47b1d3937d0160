#include "onnx_lsp/storage/base.h"
#include <mutex>
#include "onnx_lsp/storage/binary.h"
#include "onnx_lsp/storage/weight_files.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

/// Gives the checksum of a binary, or an empty one for any other file. Each keystroke in a text asks for that
/// of its base, so the last few are remembered.
std::string current_checksum(const fs::path& file) {
  static std::mutex mutex;
  static std::map<std::pair<fs::path, FileStamp>, std::string> known;
  const std::pair key(fs::absolute(file), stamp_of(file));
  const std::scoped_lock lock(mutex);
  if (const auto found = known.find(key); found != known.end()) return found->second;
  std::string checksum;
  try {
    checksum = checksum_of_binary(file);
  } catch (const Error&) {
    return "";
  }
  if (constexpr size_t most_known = 64; known.size() == most_known) known.clear();
  // A file's time moves in ticks, so one that was written just now may change again and keep its time.
  if (fs::file_time_type::clock::now() - key.second.written > std::chrono::seconds(2)) known[key] = checksum;
  return checksum;
}

std::string base_message(BaseError::Cause cause, const Provenance& text, const fs::path& file) {
  const bool is_in_editor = text.is_in_editor();
  const std::string name = quote(file.lexically_normal().string());
  if (cause == BaseError::Cause::Missing && is_on_another_host(file, text.folder))
    return fmt::format("this text names {} on another computer, which is not contacted unless you ask; {}",
                       name, is_in_editor ? "say where the model is" : "put the model beside the text");
  if (cause == BaseError::Cause::Missing)
    return fmt::format("{} {}, which is missing; if it has moved, {}",
                       is_in_editor ? "this text was made from" : "the weights are in", name,
                       is_in_editor ? "say where it is now" : "put it beside the text");
  if (is_lfs_pointer(file))
    return fmt::format(
        "{}, which this text was made from, is a Git LFS pointer; run `git lfs pull` to get it", name);
  return fmt::format("{} has changed since this text was made from it; {}", name,
                     is_in_editor ? "merge your edits into the new model, and save again"
                                  : "make the text again from the new model");
}

}  // namespace

std::vector<fs::path> base_search_paths(const Provenance& text, const std::string& location) {
  const bool is_moved =
      !text.base.empty() && (text.is_binary || !text.made_from || text.made_from->location == location);
  if (is_moved || text.is_binary) return {text.base};
  const fs::path beside = text.folder / fs::path(location).filename();
  if (is_on_another_host(location, text.folder)) return {beside};
  return {text.folder / location, beside, location};
}

std::vector<fs::path> base_candidates(const Provenance& text, const std::string& location) {
  std::vector<fs::path> found = base_search_paths(text, location);
  std::erase_if(found, std::not_fn(is_file));
  return found;
}

BaseError::BaseError(Cause cause, const Provenance& text, const fs::path& file)
    : Error("{}", base_message(cause, text, file)), cause(cause), file(file) {}

Base::Base(const fs::path& file, const Provenance& text) : file_(file), text_(&text), history_(text, file) {
  const std::string checksum = current_checksum(file);
  is_as_made_ = checksum == text.made_from->checksum;
  if (is_present(history_.original(text.made_from->checksum))) saved_places_ = history_.places(checksum);
}

std::optional<Base> Base::find(const Provenance& text) {
  if (!text.made_from || text.is_binary) return std::nullopt;
  const auto candidates = base_candidates(text, text.made_from->location);
  for (const fs::path& file : candidates) {
    if (Base base(file, text); base.is_as_made_ || base.saved_places_) return base;
  }
  if (candidates.empty() || text.made_from->is_optional) return std::nullopt;
  throw BaseError(BaseError::Cause::Changed, text, candidates.front());
}

bool Base::is_at(const Provenance& text, const fs::path& file) {
  if (!is_file(file)) return false;
  const Base base(file, text);
  return base.is_as_made_ || base.saved_places_;
}

Model Base::original() const {
  if (is_as_made_) {
    Model model = read_binary(file_);
    if (model.made_from->checksum != text_->made_from->checksum)
      throw BaseError(BaseError::Cause::Changed, *text_, file_);
    return model;
  }
  Bytes bytes = Bytes::of_file(history_.original(text_->made_from->checksum));
  return read_binary(bytes, "");
}

std::vector<WeightPlace> Base::places(const std::string& checksum, std::uint64_t offset) const {
  std::vector<WeightPlace> found;
  if (is_as_made_) found.push_back({file_, offset});
  if (saved_places_ && saved_places_->contains(checksum)) {
    for (WeightPlace place : saved_places_->at(checksum)) {
      place.file = place.file.empty() ? file_ : file_.parent_path() / place.file;
      if (std::ranges::find(found, place) == found.end()) found.push_back(std::move(place));
    }
  }
  // The checksum is the model's text, and becomes a file's name.
  if (saved_places_ && is_identifier("x" + checksum) && !is_absent(history_.dropped(checksum)))
    found.push_back({history_.dropped(checksum)});
  if (found.empty()) throw BaseError(BaseError::Cause::Changed, *text_, file_);
  return found;
}

}  // namespace onnx_lsp
