// `_core.configure`, `_core.settings` and `_core.parse_size`.
#include "module.h"

namespace blazarr::python {

void bind_settings(nb::module_& module) {
  using nb::arg;
  module.def(
      "configure",
      [](std::optional<int> threads, std::optional<std::uint64_t> memory,
         std::optional<bool> durable, std::optional<bool> locking,
         std::optional<std::uint64_t> max_chunk_bytes, std::optional<std::string_view> gpu_decode,
         std::optional<std::uint64_t> gpu_memory) {
        std::optional<GpuDecode> choice;
        if (gpu_decode) choice = binding::parse_gpu_decode(*gpu_decode);
        configure({threads, memory, durable, locking, max_chunk_bytes, choice, gpu_memory});
      },
      arg("threads") = nb::none(), arg("memory") = nb::none(), arg("durable") = nb::none(),
      arg("locking") = nb::none(), arg("max_chunk_bytes") = nb::none(),
      arg("gpu_decode") = nb::none(), arg("gpu_memory") = nb::none());
  module.def("settings", [] {
    const Settings current = settings();
    nb::dict result;
    result["threads"] = current.threads;
    result["memory"] = current.memory;
    result["durable"] = current.durable;
    result["locking"] = current.locking;
    result["max_chunk_bytes"] = current.max_chunk_bytes;
    result["gpu_decode"] = binding::name_of(current.gpu_decode.value());
    result["gpu_memory"] = current.gpu_memory;
    return result;
  });
  module.def("parse_size", parse_size);
}

}  // namespace blazarr::python
