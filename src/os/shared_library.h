// Libraries that are loaded while the process runs.
#pragma once

#include <filesystem>
#include <string>

namespace blazarr {

// The library or program that holds this code.
std::filesystem::path own_binary();

// A library that stays loaded for as long as the process lives.
class SharedLibrary {
 public:
  explicit SharedLibrary(const std::string& path);

  // Why the library could not be loaded, or empty if it was.
  const std::string& error() const { return error_; }
  // Returns null if the library has no such symbol.
  void* find(const char* symbol) const;

 private:
  void* handle_;
  std::string error_;
};

}  // namespace blazarr
