#include <absl/strings/strip.h>
#include "cli/terminal.h"
#include "onnx_lsp/report/picture.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {

Exit run_graph(const GraphOptions& options) {
  const Snapshot& snapshot = *open_snapshot(options);
  Viewpoint viewpoint{.opens_all = options.all, .shows_details = options.details, .reveals = true};
  for (const std::string& path : options.open) {
    const auto& all = snapshot.blocks().all();
    const auto found = std::ranges::find(all, absl::StripPrefix(path, "/"), &Module::path);
    if (found == all.end()) {
      const std::vector<bool> matching = snapshot.blocks().matching(path);
      const auto nearest = std::ranges::find_if(all, [&](const Module& each) { return matching[each.id]; });
      throw Error("the model has no module {}; {}", quote(path),
                  nearest != all.end() ? "did you mean " + quote(nearest->path()) + "?"
                                       : "`summary --json` lists their paths");
    }
    for (const Module* in = &*found; in != nullptr; in = in->parent) viewpoint.is_open[in->path()] = true;
  }
  if (!options.around.empty()) {
    const Value* value = snapshot.index().main().find(options.around);
    if (value == nullptr)
      throw Error("the main graph has no value {}{}", quote(options.around),
                  values_like(snapshot, options.around));
    viewpoint.focus = value->producer;
    viewpoint.focused_value = value;
  }
  const Picture picture = draw(snapshot, viewpoint);
  write_output(picture_dot(picture));
  if (picture.left_out > 0)
    print_message(
        options.file, Severity::Warning,
        fmt::format("{} boxes are left out; choose the part with --around VALUE, or draw it all with --all",
                    picture.left_out));
  return print_diagnostics(options.file, snapshot, Severity::Error);
}

}  // namespace onnx_lsp
