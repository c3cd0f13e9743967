#include "values.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "array_description.h"
#include "blazarr/text.h"
#include "output.h"

namespace blazarr::cli {
namespace {

constexpr std::int64_t kMaxPrintedInFull = 1000;
constexpr std::int64_t kEdge = 3;

class Printer {
 public:
  Printer(const Values& values, bool json)
      : values_(values),
        shape_(values.view().shape),
        is_complex_(values.view().dtype.kind() == DataType::Kind::kComplex),
        json_(json),
        width_(json ? std::nullopt : terminal_width(STDOUT_FILENO)),
        elides_(width_ && product(shape_) > kMaxPrintedInFull) {}

  void print() {
    if (width_) measure(0, 0);
    add(0, 0);
    print_line(line_);
  }

 private:
  // Calls `visit(i)` on the indices that are shown, with -1 for those between.
  template <class Visit>
  void for_each_shown(std::size_t axis, const Visit& visit) const {
    const std::int64_t length = shape_[axis];
    for (std::int64_t i = 0; i < length; ++i) {
      if (elides_ && i == kEdge && length > 2 * kEdge) {
        visit(-1);
        i = length - kEdge;
      }
      visit(i);
    }
  }

  std::string text_of(std::int64_t number) const {
    const Json value = values_.at(number);
    if (json_) return json_text(value);
    if (!is_complex_) return printable(value.dump());
    const std::string imaginary = value.if_array()->back().dump();
    return value.if_array()->front().dump() + (imaginary.starts_with('-') ? "" : "+") + imaginary +
           'j';
  }

  void measure(std::size_t axis, std::int64_t number) {
    if (axis == shape_.size()) {
      column_ = std::max(column_, std::min(columns_of(text_of(number)), width_.value_or(0) / 3));
      return;
    }
    for_each_shown(axis, [&](std::int64_t i) {
      if (i >= 0) measure(axis + 1, number * shape_[axis] + i);
    });
  }

  void new_line(std::size_t indent) {
    print_line(line_);
    line_.assign(indent, ' ');
  }

  void add(std::size_t axis, std::int64_t number) {
    if (axis == shape_.size()) {
      const std::string text = text_of(number);
      line_.append(column_ - std::min(column_, columns_of(text)), ' ').append(text);
      return;
    }
    line_ += '[';
    for_each_shown(axis, [&](std::int64_t i) {
      if (i != 0) separate(axis);
      if (i >= 0) return add(axis + 1, number * shape_[axis] + i);
      line_ += "...";
    });
    line_ += ']';
  }

  void separate(std::size_t axis) {
    const std::size_t rank = shape_.size();
    if (json_) line_ += ',';
    if (axis + 1 < rank) {
      new_line(axis + 1);
      if (axis + 2 < rank && !json_) print_line();
    } else if (width_ && columns_of(line_) + 1 + column_ + rank > *width_) {
      new_line(rank);
    } else {
      line_ += ' ';
    }
  }

  const Values& values_;
  Shape shape_;
  bool is_complex_;
  bool json_;
  std::optional<std::size_t> width_;
  bool elides_;
  std::size_t column_ = 0;
  std::string line_;
};

}  // namespace

Values::Values(const Region& region)
    : dtype_(region.dtype()), shape_(region.shape()), bytes_(region.size() * dtype_.size()) {}

void Values::read(const Region& region) {
  region.read({.data = bytes_.data(), .dtype = dtype_, .shape = shape_},
              {.strings = &strings_.emplace()});
}

Json Values::at(std::int64_t number) const {
  std::string_view element(bytes_.data() + number * dtype_.size(), dtype_.size());
  if (dtype_.has_variable_size()) std::memcpy(&element, element.data(), sizeof(std::string_view));
  return describe_element(dtype_, element);
}

void print_values(const Values& values, bool json) {
  if (!json) return Printer(values, false).print();
  const ConstView view = values.view();
  print_line(fmt::format(R"({{"shape": {}, "dtype": {}, "values":)", json_text(to_json(view.shape)),
                         json_text(view.dtype.name())));
  Printer(values, true).print();
  print_line("}");
}

}  // namespace blazarr::cli
