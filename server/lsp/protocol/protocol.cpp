#include "lsp/protocol/protocol.h"

#include <algorithm>
#include "lsp/protocol/uri.h"
#include "onnx_lsp/model/codes/structure.h"
#include "onnx_lsp/report/markdown.h"
#include "onnx_lsp/support/spelling.h"

namespace onnx_lsp {
namespace {

constexpr int unnecessary_tag = 1;
constexpr int deprecated_tag = 2;

TextOffset read_offset(const Text& text, const Json& position) {
  const auto number = [&](const char* key) {
    return static_cast<std::uint32_t>(std::clamp(position.at(key).get<double>(), 0.0, double{INT_MAX}));
  };
  return text.offset({number("line"), number("character")});
}

}  // namespace

fs::path file_of(const Json& uri) {
  auto file = Uri(uri.get<std::string>()).file();
  if (file.empty()) throw Error("{} is not a file on the server's machine", quote(uri.get<std::string>()));
  return file;
}

TextRange read_range(const Text& text, const Json& range) {
  const auto [begin, end] =
      std::minmax({read_offset(text, range.at("start")), read_offset(text, range.at("end"))});
  return {begin, end};
}

TextOffset Request::offset(const Json& position) const {
  return std::clamp(read_offset(document(), position), start, start + snapshot.text().size()) - start;
}

TextRange Request::selection() const {
  const auto [begin, end] =
      std::minmax({offset(params.at("range").at("start")), offset(params.at("range").at("end"))});
  return {begin, end};
}

Json Request::position(TextOffset offset) const {
  const Position at = document().position(start + offset);
  Json json;
  json["line"] = at.line;
  json["character"] = at.column;
  return json;
}

Json Request::range(TextRange range) const {
  Json json;
  json["start"] = position(range.begin);
  json["end"] = position(range.end);
  return json;
}

Json markup(std::string markdown, bool shows_markdown) {
  return {{"kind", shows_markdown ? "markdown" : "plaintext"},
          {"value", shows_markdown ? std::move(markdown) : without_markup(markdown)}};
}

Json Request::diagnostic(const Diagnostic& diagnostic) const {
  Json json{{"range", range(snapshot.locate(diagnostic))},
            {"severity", diagnostic.severity},
            {"code", diagnostic.code.name},
            {"source", "onnx"},
            {"message", diagnostic.message}};
  for (const Related& related : diagnostic.related) {
    json["relatedInformation"].push_back(
        {{"location", location(snapshot.locate(related))}, {"message", related.message}});
  }
  if (diagnostic.code.name.starts_with("unused-")) json["tags"] = Json::array({unnecessary_tag});
  if (diagnostic.code == codes::deprecated_operator) json["tags"] = Json::array({deprecated_tag});
  return json;
}

}  // namespace onnx_lsp
