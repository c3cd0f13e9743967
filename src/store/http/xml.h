// The little XML that the clouds speak. Their errors also reach an HTTP store whose URL leads into
// a bucket.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace pugi {
class xml_document;  // NOLINT(readability-identifier-naming)
}

namespace blazarr::remote {

class Xml {
 public:
  explicit Xml(std::string_view text);
  ~Xml();

  // The name of the root element. Empty if the text is no whole document.
  std::string_view root() const;

  // The text of the root's first `child`. Empty if there is none.
  std::string text(const char* child) const;

  // The text of `field` in each `child` of the root.
  std::vector<std::string> texts(const char* child, const char* field) const;

  // The text of each element that an XPath selects.
  std::vector<std::string> select(const char* path) const;

 private:
  std::unique_ptr<pugi::xml_document> document_;
};

// Whether XML can hold `text` exactly.
bool fits_in_xml(std::string_view text);

// <name>text</name>, with the text escaped.
std::string xml_element(std::string_view name, std::string_view text);

}  // namespace blazarr::remote
