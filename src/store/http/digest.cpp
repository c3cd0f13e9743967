#include "store/http/digest.h"

#include <fmt/format.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <openssl/pem.h>
#include <array>
#include <cerrno>
#include <memory>

#include "base/arithmetic.h"
#include "blazarr/errors.h"
#include "runtime/parallel.h"
#include "store/http/openssl_exit_guard.h"

namespace blazarr::remote {
namespace {

struct Digest {
  std::array<unsigned char, EVP_MAX_MD_SIZE> bytes = {};
  unsigned size = 0;

  std::string text() const { return {bytes.begin(), bytes.begin() + size}; }
};

void check(bool done) {
  if (!done) throw StoreError(EIO, "libcrypto cannot compute a hash");
}

std::string hash(const EVP_MD* kind, const Body& body) {
  const OpensslExitGuard guard;
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(),
                                                                        &EVP_MD_CTX_free);
  check(context && EVP_DigestInit_ex(context.get(), kind, nullptr) == 1);
  std::vector<std::byte> block(std::min(body.size, 128 * kKiB));
  for (std::uint64_t at = 0; at < body.size; at += block.size()) {
    if (at > 0) checkpoint();
    block.resize(std::min(block.size(), body.size - at));
    body.read(at, block);
    check(EVP_DigestUpdate(context.get(), block.data(), block.size()) == 1);
  }
  Digest digest;
  check(EVP_DigestFinal_ex(context.get(), digest.bytes.data(), &digest.size) == 1);
  return digest.text();
}

}  // namespace

std::string sha256(const Body& body) { return hash(EVP_sha256(), body); }

std::string md5(const Body& body) { return hash(EVP_md5(), body); }

std::string hmac_sha256(std::string_view key, std::string_view text) {
  const OpensslExitGuard guard;
  Digest digest;
  check(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
             reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.bytes.data(),
             &digest.size) != nullptr);
  return digest.text();
}

std::string sha1(std::string_view text) { return hash(EVP_sha1(), Body::of(text)); }

std::string rsa_sha256(std::string_view pem, std::string_view text) {
  const OpensslExitGuard guard;
  const std::unique_ptr<BIO, decltype(&BIO_free)> source(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), &BIO_free);
  // Given no password, libcrypto would ask for one on the terminal.
  std::string password;
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      PEM_read_bio_PrivateKey(source.get(), nullptr, nullptr, password.data()), &EVP_PKEY_free);
  if (!key) throw StoreError(EACCES, "the credentials' private key cannot be read");
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(),
                                                                        &EVP_MD_CTX_free);
  std::vector<unsigned char> signature(EVP_PKEY_size(key.get()));
  std::size_t size = signature.size();
  check(context &&
        EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, key.get()) == 1 &&
        EVP_DigestSign(context.get(), signature.data(), &size,
                       reinterpret_cast<const unsigned char*>(text.data()), text.size()) == 1);
  signature.resize(size);
  return {signature.begin(), signature.end()};
}

std::string hex(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return text;
}

}  // namespace blazarr::remote
