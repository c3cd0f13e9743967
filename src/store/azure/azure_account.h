// Finds a storage account and its credentials, from the URL, the options and the environment.
#pragma once

#include "store/http/url.h"
#include "store/login/login.h"

namespace blazarr::remote {

struct AzureAccount {
  // `host` is what the URL has after the container's `@`, if anything. Throws `ArgumentError`.
  static AzureAccount find(std::string_view host, const RemoteOptions& options);

  std::string name = {};
  Url endpoint = {};
  // At most one of these is set. The key is in base64.
  std::string key = {};
  std::string sas = {};
  CredentialSource tokens = {};
};

}  // namespace blazarr::remote
