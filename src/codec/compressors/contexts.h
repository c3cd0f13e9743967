// The contexts of the compression libraries. `Borrowed` keeps them from chunk to chunk.
#pragma once

#include <libdeflate.h>
#include <zstd.h>

#include <memory>
#include <new>

namespace blazarr {

// Owns what a C library's `kCreate` allocates and its `kFree` frees.
template <class T, auto kCreate, auto kFree>
class LibraryContext {
 public:
  template <class... Args>
  explicit LibraryContext(Args... args) : context_(kCreate(args...)) {
    if (!context_) throw std::bad_alloc();
  }

  T* get() const { return context_.get(); }

 private:
  struct Free {
    void operator()(T* context) const { kFree(context); }
  };

  std::unique_ptr<T, Free> context_;
};

using ZstdDecoder = LibraryContext<ZSTD_DCtx, ZSTD_createDCtx, ZSTD_freeDCtx>;
using ZstdEncoder = LibraryContext<ZSTD_CCtx, ZSTD_createCCtx, ZSTD_freeCCtx>;
using DeflateDecoder = LibraryContext<libdeflate_decompressor, libdeflate_alloc_decompressor,
                                      libdeflate_free_decompressor>;
using DeflateEncoder =
    LibraryContext<libdeflate_compressor, libdeflate_alloc_compressor, libdeflate_free_compressor>;

}  // namespace blazarr
