#include "format/ome.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/ascii.h"
#include "blazarr/errors.h"
#include "format/json_fields.h"

namespace blazarr {
namespace {

constexpr std::string_view kUsualAxes = "tczyx";

std::span<const Json> items_of(const Json* list) {
  return list != nullptr && list->if_array() != nullptr ? std::span(*list->if_array())
                                                        : std::span<const Json>();
}

std::string text_field(const Json& object, std::string_view name) {
  const Json* field = object.find(name);
  return field != nullptr && field->if_string() != nullptr ? *field->if_string() : "";
}

// Empty if the entry is another convention's, such as a map's pyramid.
std::string version_of(const Json& multiscale, const Json& attributes) {
  if (const Json* ome = attributes.find("ome"); ome == &ome_fields(attributes))
    return text_field(*ome, "version");
  std::string version = text_field(multiscale, "version");
  if (version.empty() && multiscale.find("axes") != nullptr) version = "0.4";
  return items_of(multiscale.find("datasets")).empty() ? "" : version;
}

// Version 0.3 has only names, and before it the axes were always the same.
std::vector<ImageAxis> parse_axes(const Json& multiscale) {
  std::vector<ImageAxis> axes;
  const auto add_named = [&](const std::string& name) {
    axes.push_back({name, std::string(usual_axis_type(name))});
  };
  if (multiscale.find("axes") == nullptr) {
    for (const char letter : kUsualAxes) add_named({letter});
  }
  for (const Json& axis : items_of(multiscale.find("axes"))) {
    add_named(as_string(axis.if_object() ? required_field(axis, "name") : axis, "an axis's name"));
    if (axis.find("type") != nullptr) axes.back().type = text_field(axis, "type");
    axes.back().unit = text_field(axis, "unit");
  }
  return axes;
}

void transform(const Json& owner, ImageLevel& level) {
  for (const Json& step : items_of(owner.find("coordinateTransformations"))) {
    const std::string type = text_field(step, "type");
    if (type == "identity") continue;
    const std::span<const Json> numbers = items_of(step.find(type));
    if ((type != "scale" && type != "translation") || numbers.size() != level.scale.size() ||
        !std::ranges::all_of(numbers, [](const Json& item) { return item.if_number(); })) {
      throw MetadataError(
          fmt::format("the image's level '{}' needs a scale or a translation of {} numbers, not {}",
                      level.path, level.scale.size(), step.dump()));
    }
    for (std::size_t axis = 0; axis < numbers.size(); ++axis) {
      const double number = numbers[axis].to_double().value_or(0);
      if (type == "scale") {
        level.scale[axis] *= number;
        level.translation[axis] *= number;
      } else {
        level.translation[axis] += number;
      }
    }
  }
}

Image parse_image(const Json& multiscale, const Json& attributes) {
  Image image = {version_of(multiscale, attributes), parse_axes(multiscale), {}, {}};
  for (const Json& dataset : items_of(multiscale.find("datasets"))) {
    ImageLevel level = {as_string(required_field(dataset, "path"), "a level's path"),
                        std::vector<double>(image.axes.size(), 1),
                        std::vector<double>(image.axes.size(), 0)};
    transform(dataset, level);
    transform(multiscale, level);
    image.levels.push_back(std::move(level));
  }
  if (image.levels.empty()) throw MetadataError("the image has no levels");
  if (const Json* omero = ome_fields(attributes).find("omero")) {
    for (const Json& channel : items_of(omero->find("channels")))
      image.channels.push_back(text_field(channel, "label"));
  }
  return image;
}

Json numbers_named(const std::string& type, const std::vector<double>& numbers) {
  return Json::object({{"type", type}, {type, Json::array({numbers.begin(), numbers.end()})}});
}

// People give their own attributes such names too.
bool is_ome_field(std::string_view field, const Json& value, std::string_view group) {
  if (field == "labels") return group == "labels";
  if (field == "series") return group == "OME";
  if (field == "plate") return value.find("wells") != nullptr;
  if (field == "well") return value.find("images") != nullptr;
  return field == "multiscales" || field == "omero" || field == "image-label" ||
         field == "bioformats2raw.layout";
}

// A plate states its own version in 0.5 too.
void set_versions(std::string_view field, Json& value, int zarr_format) {
  if (Json::Array* entries = value.if_array()) {
    for (Json& entry : *entries) set_versions(field, entry, zarr_format);
  }
  if (value.if_object() == nullptr) return;
  if (zarr_format == 2 || field == "plate") {
    value.set("version", ome_version_of(zarr_format));
  } else {
    value.erase("version");
  }
}

}  // namespace

const Json& ome_fields(const Json& attributes) {
  const Json* ome = attributes.find("ome");
  return ome != nullptr && ome->find("version") != nullptr ? *ome : attributes;
}

std::string_view usual_axis_type(std::string_view name) {
  const std::string lower = lower_case(name);
  if (lower == "t" || lower == "time") return kTimeAxis;
  if (lower == "c" || lower == "channel") return kChannelAxis;
  return lower == "z" || lower == "y" || lower == "x" ? kSpaceAxis : "";
}

std::optional<Image> image_in(const Json& attributes) {
  for (const Json& multiscale : items_of(ome_fields(attributes).find("multiscales"))) {
    const std::string version = version_of(multiscale, attributes);
    if (version >= "0.1" && version < "0.6") return parse_image(multiscale, attributes);
  }
  return {};
}

std::vector<Image> images_of_format(const Json& attributes, int zarr_format) {
  std::vector<Image> images;
  for (const Json& multiscale : items_of(ome_fields(attributes).find("multiscales"))) {
    if (version_of(multiscale, attributes) == ome_version_of(zarr_format))
      images.push_back(parse_image(multiscale, attributes));
  }
  return images;
}

Json multiscale_to_json(const Image& image) {
  Json::Array axes;
  for (const auto& [name, type, unit] : image.axes) {
    Json& axis = axes.emplace_back(Json::object({{"name", name}}));
    if (!type.empty()) axis.set("type", type);
    if (!unit.empty()) axis.set("unit", unit);
  }
  Json::Array datasets;
  for (const auto& [path, scale, translation] : image.levels) {
    const Json steps =
        Json::array({numbers_named("scale", scale), numbers_named("translation", translation)});
    datasets.push_back(Json::object({{"path", path}, {"coordinateTransformations", steps}}));
  }
  return Json::object({{"axes", Json::array(axes)}, {"datasets", Json::array(datasets)}});
}

Json ome_attributes_for(int zarr_format, Json attributes, std::string_view name) {
  Json fields = ome_fields(attributes);
  const bool is_nested = &ome_fields(attributes) != &attributes;
  if (is_nested) attributes.erase("ome");
  Json ome = Json::object({{"version", ome_version_of(3)}});
  for (auto& [field, value] : *fields.if_object()) {
    if (is_nested ? field == "version" : !is_ome_field(field, value, name)) continue;
    if (is_ome_field(field, value, name)) set_versions(field, value, zarr_format);
    if (!is_nested) attributes.erase(field);
    (zarr_format == 3 ? ome : attributes).set(field, std::move(value));
  }
  if (ome.if_object()->size() > 1) attributes.set("ome", std::move(ome));
  return attributes;
}

}  // namespace blazarr
