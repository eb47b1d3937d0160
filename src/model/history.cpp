#include <fstream>
#include <iomanip>
#include <sstream>
#include "onnx_lsp/model/base.h"
#include "onnx_lsp/model/binary.h"
#include "onnx_lsp/model/platform.h"
#include "onnx_lsp/model/weights.h"

namespace onnx_lsp {
namespace {

namespace fs = std::filesystem;

constexpr auto time_kept = std::chrono::days(30);

void forget_old(const fs::path& all) {
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(all, ignored)) {
    const auto written = entry.last_write_time(ignored);
    if (!ignored && fs::file_time_type::clock::now() - written > time_kept)
      fs::remove_all(entry.path(), ignored);
  }
}

}  // namespace

History::History(const fs::path& base, const std::string& owner) {
  std::error_code ignored;
  base_ = fs::weakly_canonical(fs::absolute(base), ignored);
  Checksum name;
  name.add(base_.string() + '\0' + owner);
  const fs::path state = state_folder();
  folder_ = (state.empty() ? fs::temp_directory_path(ignored) : state) / "onnx-lsp/saved" / name.text();
}

std::optional<WeightPlaces> History::places(const std::string& checksum) const {
  std::ifstream file(folder_ / (checksum + ".places"));
  if (!file) return std::nullopt;
  WeightPlaces places;
  std::uint64_t offset = 0;
  for (std::string weight, name; file >> weight >> offset >> std::quoted(name);)
    places[weight] = {name.empty() ? base_ : fs::path(name), offset};
  return places;
}

bool History::wrote_last(const std::string& checksum) const {
  std::error_code error;
  const auto recorded = fs::last_write_time(folder_ / (checksum + ".places"), error);
  return !error && recorded >= fs::last_write_time(base_, error);
}

void History::record(const fs::path& draft, const WeightPlaces& places,
                     const std::map<std::uint64_t, std::string>& kept, const ShouldStop& should_stop) const {
  Model old = read_binary(base_);
  forget_old(folder_.parent_path());
  // Someone else wrote the base, so the texts from before that are stale.
  if (!fs::exists(folder_ / (old.made_from->checksum + ".places"))) fs::remove_all(folder_);
  fs::create_directories(folder_);
  fs::permissions(folder_, fs::perms::owner_all);

  WeightReader weights(old);
  change_tensors(old, Storage::Embedded, [&](onnx::TensorProto& tensor, const Reference& reference) {
    const auto found = kept.find(reference.offset);
    const std::string checksum = found != kept.end() ? found->second : weights.checksum(tensor, should_stop);
    if (!places.contains(checksum) && !fs::exists(dropped(checksum)))
      replace_file(dropped(checksum), [&](const Sink& sink) { weights.stream(tensor, sink); });
    set_entry(tensor, checksum_key, checksum);
  });
  if (!fs::exists(original(old.made_from->checksum)))
    replace_file(original(old.made_from->checksum),
                 [&](const Sink& sink) { sink(old.proto().SerializeAsString()); });

  std::ostringstream lines;
  for (const auto& [checksum, place] : places)
    lines << checksum << ' ' << place.offset << ' ' << std::quoted(place.file.string()) << '\n';
  replace_file(folder_ / (checksum_of_binary(draft) + ".places"),
               [&](const Sink& sink) { sink(lines.view()); });
}

}  // namespace onnx_lsp
