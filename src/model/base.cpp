#include "onnx_lsp/model/base.h"
#include <mutex>
#include "onnx_lsp/model/binary.h"
#include "onnx_lsp/model/spelling.h"

namespace onnx_lsp {
namespace {

namespace fs = std::filesystem;

/// Each keystroke in a text asks for its base's, so the last few are remembered. Empty for what is no binary.
std::string current_checksum(const fs::path& file) {
  static std::mutex mutex;
  static std::map<std::tuple<fs::path, std::uintmax_t, fs::file_time_type>, std::string> known;
  std::error_code ignored;
  const std::tuple key(fs::absolute(file), fs::file_size(file, ignored), fs::last_write_time(file, ignored));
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
  if (fs::file_time_type::clock::now() - std::get<2>(key) > std::chrono::seconds(2)) known[key] = checksum;
  return checksum;
}

}  // namespace

std::vector<fs::path> base_candidates(const Provenance& text, const std::string& location) {
  const bool is_moved =
      !text.base.empty() && (text.is_binary || !text.made_from || text.made_from->location == location);
  std::vector<fs::path> found{text.base};
  if (!is_moved && !text.is_binary)
    found = {text.folder / location, text.folder / fs::path(location).filename(), location};
  std::erase_if(found, [](const fs::path& path) {
    std::error_code ignored;
    return !fs::is_regular_file(path, ignored);
  });
  return found;
}

Error changed_base(const fs::path& file) {
  return Error(
      "{} has changed since this text was made from it; make the text again from the new model, or give the "
      "old one with `convert --base`",
      quote(file.lexically_normal().string()));
}

std::optional<Base> Base::find(const Provenance& text) {
  if (!text.made_from || text.is_binary) return std::nullopt;
  const std::string& wanted = text.made_from->checksum;
  const auto candidates = base_candidates(text, text.made_from->location);
  for (const fs::path& file : candidates) {
    Base base(file, text);
    const std::string checksum = current_checksum(file);
    std::error_code ignored;
    // A save that only exchanges two weights leaves the checksum as it was.
    if ((checksum != wanted || base.history_.wrote_last(checksum)) &&
        fs::exists(base.history_.original(wanted), ignored))
      base.places_ = base.history_.places(checksum);
    if (checksum == wanted || base.places_) return base;
  }
  if (candidates.empty() || text.made_from->is_optional) return std::nullopt;
  throw changed_base(candidates.front());
}

Model Base::original() const {
  if (!places_) {
    Model model = read_binary(file_);
    if (model.made_from->checksum != text_->made_from->checksum) throw changed_base(file_);
    return model;
  }
  Bytes bytes = Bytes::of_file(history_.original(text_->made_from->checksum));
  return read_binary(bytes, "");
}

WeightPlace Base::place(const std::string& checksum, std::uint64_t offset) const {
  if (!places_) return {file_, offset};
  if (const auto found = places_->find(checksum); found != places_->end()) return found->second;
  // The checksum is the model's text, and becomes a file's name.
  if (!is_identifier("x" + checksum) || !fs::exists(history_.dropped(checksum))) throw changed_base(file_);
  return {history_.dropped(checksum)};
}

}  // namespace onnx_lsp
