#include "store/http/xml.h"

#include <fmt/format.h>

#include <pugixml.hpp>

#include "base/ascii.h"
#include "base/text.h"

namespace blazarr::remote {

Xml::Xml(std::string_view text) : document_(std::make_unique<pugi::xml_document>()) {
  constexpr unsigned kOptions = pugi::parse_default | pugi::parse_ws_pcdata_single;
  if (!document_->load_buffer(text.data(), text.size(), kOptions, pugi::encoding_utf8)) {
    document_->reset();
  }
}

Xml::~Xml() = default;

std::string_view Xml::root() const { return document_->document_element().name(); }

std::string Xml::text(const char* child) const {
  return document_->document_element().child_value(child);
}

std::vector<std::string> Xml::texts(const char* child, const char* field) const {
  std::vector<std::string> found;
  for (const pugi::xml_node& node : document_->document_element().children(child)) {
    found.emplace_back(node.child_value(field));
  }
  return found;
}

std::vector<std::string> Xml::select(const char* path) const {
  std::vector<std::string> found;
  for (const pugi::xpath_node& match : document_->select_nodes(path))
    found.emplace_back(match.node().child_value());
  return found;
}

bool fits_in_xml(std::string_view text) {
  return is_valid_utf8(text) && std::ranges::none_of(text, is_control) && trimmed(text) == text;
}

std::string xml_element(std::string_view name, std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '&' || c == '<' || c == '>') {
      escaped += fmt::format("&#{};", static_cast<int>(c));
    } else {
      escaped += c;
    }
  }
  return fmt::format("<{0}>{1}</{0}>", name, escaped);
}

}  // namespace blazarr::remote
