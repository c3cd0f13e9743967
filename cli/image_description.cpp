#include "image_description.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "blazarr/image.h"
#include "blazarr/text.h"
#include "output.h"

namespace blazarr::cli {
namespace {

Json describe_level(const Group& group, const ImageLevel& level) {
  Json shape;
  try {
    shape = to_json(open_array({group.store(), group.path() + '/' + level.path}).shape());
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the tree shows what is wrong
  }
  return Json::object(
      {{"path", level.path},
       {"shape", shape},
       {"scale", Json::array({level.scale.begin(), level.scale.end()})},
       {"translation", Json::array({level.translation.begin(), level.translation.end()})}});
}

const std::string& text_at(const Json& object, std::string_view name) {
  return *object.find(name)->if_string();
}

const Json::Array& list_at(const Json& object, std::string_view name) {
  return *object.find(name)->if_array();
}

// Such as "z 2 micrometer, y 0.5 micrometer". Channels have no size.
std::string sizes_of(const Json::Array& axes, const Json::Array& scale, const Json::Array* shape) {
  std::vector<std::string> sizes;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (text_at(axes[i], "type") == "channel") continue;
    const double count = shape != nullptr ? (*shape)[i].to_double().value_or(1) : 1;
    const std::string& unit = text_at(axes[i], "unit");
    sizes.push_back(fmt::format("{} {:g}{}{}", text_at(axes[i], "name"),
                                count * scale[i].to_double().value_or(1), unit.empty() ? "" : " ",
                                unit));
  }
  return fmt::to_string(fmt::join(sizes, ", "));
}

}  // namespace

Json describe_image(const Group& group) {
  std::optional<Image> image;
  try {
    image = image_in(group.attributes());
  } catch (const MetadataError& error) {
    return Json::object({{"error", error.cause()}});
  }
  if (!image) return {};
  Json::Array axes;
  for (const auto& [name, type, unit] : image->axes)
    axes.push_back(Json::object({{"name", name}, {"type", type}, {"unit", unit}}));
  Json::Array levels;
  for (const ImageLevel& level : image->levels) levels.push_back(describe_level(group, level));
  return Json::object(
      {{"version", image->version},
       {"axes", Json::array(axes)},
       {"levels", Json::array(levels)},
       {"channels", Json::array({image->channels.begin(), image->channels.end()})}});
}

void print_image(const Json& described) {
  if (described.is_null()) return;
  if (described.find("error") != nullptr)
    return print_wrapped("", "  ", "OME-Zarr image, unreadable: " + text_at(described, "error"));
  const auto row = [](const std::string& label, const auto& parts, std::string_view between) {
    print_wrapped(fmt::format("  {:<12}", label), std::string(14, ' '),
                  fmt::to_string(fmt::join(parts, between)));
  };
  print_wrapped("", "  ", "OME-Zarr image, version " + text_at(described, "version"));
  const Json::Array& axes = list_at(described, "axes");
  std::vector<std::string> names;
  for (const Json& axis : axes) {
    const std::string& type = text_at(axis, "type");
    names.push_back(text_at(axis, "name") + (type.empty() ? "" : " (" + type + ")"));
  }
  row("axes", names, ", ");
  names.clear();
  for (const Json& channel : list_at(described, "channels")) names.push_back(*channel.if_string());
  if (!names.empty()) row("channels", names, ", ");
  for (const Json& level : list_at(described, "levels")) {
    const Json::Array& scale = list_at(level, "scale");
    const Json::Array* lengths = level.find("shape")->if_array();
    Shape shape;
    for (const Json& length : lengths != nullptr ? *lengths : Json::Array())
      shape.push_back(length.to_int().value_or(0));
    if (&level == list_at(described, "levels").data() && shape.size() == axes.size())
      row("size", std::vector{sizes_of(axes, scale, lengths)}, "");
    row("level " + text_at(level, "path"),
        std::vector{lengths != nullptr ? format_shape(shape) : "unreadable",
                    sizes_of(axes, scale, nullptr)},
        "  each ");
  }
}

}  // namespace blazarr::cli
