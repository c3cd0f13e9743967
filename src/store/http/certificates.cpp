#include "store/http/certificates.h"

#include <curl/curl.h>
#include <fmt/format.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

#include <array>
#include <cerrno>
#include <map>

#include "base/ascii.h"
#include "base/mutex.h"
#include "blazarr/errors.h"
#include "os/fork.h"
#include "os/paths.h"
#include "os/process.h"

namespace blazarr::remote {
namespace {

// The files of Debian, Fedora, older Red Hat, SUSE and Alpine.
constexpr std::array kSystemFiles = {
    "/etc/ssl/certs/ca-certificates.crt", "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};

const char* or_null(const std::string& path) { return path.empty() ? nullptr : path.c_str(); }

// Parsing a system's certificates takes tens of milliseconds, which libcurl would spend on each of
// dozens of connections.
class CertificateCache {
 public:
  X509_STORE* of(const Certificates& certificates) {
    const MutexLock lock(mutex_);
    X509_STORE*& loaded = stores_[{certificates.file, certificates.folder}];
    if (loaded == nullptr) loaded = load(certificates);
    return loaded;
  }

 private:
  static X509_STORE* load(const Certificates& certificates) {
    X509_STORE* store = X509_STORE_new();
    if (store == nullptr) throw std::bad_alloc();
    X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
    if (X509_STORE_load_locations(store, or_null(certificates.file),
                                  or_null(certificates.folder)) == 1) {
      return store;
    }
    X509_STORE_free(store);
    ERR_clear_error();
    throw StoreError(EINVAL, fmt::format("cannot load the certificates to trust from '{}'",
                                         first_given({certificates.file, certificates.folder})));
  }

  Mutex mutex_;
  std::map<std::pair<std::string, std::string>, X509_STORE*> stores_ GUARDED_BY(mutex_);
};

bool curl_uses_our_openssl() {
  const char* library = curl_version_info(CURLVERSION_NOW)->ssl_version;
  return library != nullptr &&
         std::string_view(library).starts_with(fmt::format("OpenSSL/{}.", OPENSSL_VERSION_MAJOR));
}

CURLcode verify_with(CURL* /*curl*/, void* context, void* store) {
  const bool done = SSL_CTX_set1_verify_cert_store(static_cast<SSL_CTX*>(context), store) == 1;
  return done ? CURLE_OK : CURLE_SSL_CACERT_BADFILE;
}

}  // namespace

Certificates find_certificates(std::string_view chosen) {
  if (!chosen.empty()) {
    const std::string path = absolute_path(chosen);
    return path_type(path) == PathType::directory ? Certificates{.folder = path}
                                                  : Certificates{.file = path};
  }
  Certificates certificates = {
      .file = first_given({environment("SSL_CERT_FILE"), environment("CURL_CA_BUNDLE"),
                           environment("REQUESTS_CA_BUNDLE")}),
      .folder = environment("SSL_CERT_DIR")};
  if (!certificates.file.empty() || !certificates.folder.empty()) return certificates;
  for (const char* file : kSystemFiles) {
    if (path_exists(file)) return {.file = file};
  }
  return {.folder = "/etc/ssl/certs"};
}

void trust_only(void* curl, const Certificates& certificates) {
  static const bool kCanShare = curl_uses_our_openssl();
  curl_easy_setopt(curl, CURLOPT_CAINFO, kCanShare ? nullptr : or_null(certificates.file));
  curl_easy_setopt(curl, CURLOPT_CAPATH, kCanShare ? nullptr : or_null(certificates.folder));
  if (!kCanShare) return;
  curl_easy_setopt(curl, CURLOPT_SSL_CTX_FUNCTION, &verify_with);
  curl_easy_setopt(curl, CURLOPT_SSL_CTX_DATA, per_process<CertificateCache>().of(certificates));
}

}  // namespace blazarr::remote
