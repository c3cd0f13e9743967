// Creates an array, writes it, and reads a part of it back.

#include <blazarr/blazarr.h>

#include <iostream>
#include <numeric>

int main(int argc, char** argv) {
  const char* path = argc > 1 ? argv[1] : "ocean.zarr";
  try {
    std::vector<float> values(20 * 100);
    std::iota(values.begin(), values.end(), 0.0F);
    blazarr::create_array(path, {.shape = {20, 100},
                                 .dtype = blazarr::DataType::of<float>(),
                                 .chunks = blazarr::Shape{10, 50},
                                 .overwrite = true})
        .write(values);

    const blazarr::Array array = blazarr::open_array(path);
    const std::vector<float> part = array.read<float>({3, blazarr::Slice{0, 5}});  // [3, 0:5]
    for (const float& value : part) std::cout << value << (&value == &part.back() ? '\n' : ' ');
  } catch (const blazarr::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
