// What needs no server: signatures, addresses and options. The rest is in http/ and s3/.

#include "blazarr/remote.h"

#include "store/http/digest.h"
#include "store/s3/s3_bucket.h"
#include "store/s3/signature.h"
#include "support/stores.h"

namespace blazarr::remote {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::ThrowsMessage;

// The examples of AWS's "Signature Calculations for the Authorization Header".
std::string example_authorization(std::string method, std::string_view key,
                                  const std::map<std::string, std::string>& query,
                                  Headers headers = {}, std::string_view body = "") {
  Request request = {.method = std::move(method),
                     .url = {.scheme = "https",
                             .host = "examplebucket.s3.amazonaws.com",
                             .path = '/' + percent_encode(key, "/"),
                             .query = encode_query(query)},
                     .headers = std::move(headers)};
  sign(request, hex(sha256(body)),
       {.key = "AKIAIOSFODNN7EXAMPLE", .secret = "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"},
       "us-east-1", std::chrono::sys_days(std::chrono::year(2013) / 5 / 24));
  return request.headers.at("authorization");
}

TEST(Signature, MatchesTheExampleOfAGet) {
  EXPECT_EQ(example_authorization("GET", "test.txt", {}, {{"range", "bytes=0-9"}}),
            "AWS4-HMAC-SHA256 Credential=AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/aws4_request,"
            "SignedHeaders=host;range;x-amz-content-sha256;x-amz-date,"
            "Signature=f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41");
}

TEST(Signature, MatchesTheExampleOfAPut) {
  const Headers headers = {{"date", "Fri, 24 May 2013 00:00:00 GMT"},
                           {"x-amz-storage-class", "REDUCED_REDUNDANCY"}};
  EXPECT_THAT(example_authorization("PUT", "test$file.text", {}, headers, "Welcome to Amazon S3."),
              EndsWith("=98ad721746da40c64f1a55b78f14c238d841ea1380cd77a1b5971af0ece108bd"));
}

TEST(Signature, MatchesTheExamplesWithAQuery) {
  EXPECT_THAT(example_authorization("GET", "", {{"lifecycle", ""}}),
              EndsWith("=fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543"));
  EXPECT_THAT(example_authorization("GET", "", {{"prefix", "J"}, {"max-keys", "2"}}),
              EndsWith("=34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7"));
}

std::string bucket_url(std::string_view place, S3Options s3 = {}) {
  return S3Bucket(Bucket::Place::parse("s3", place), {.s3 = std::move(s3)}).url().text();
}

// These addresses are only built. Nothing is sent.
TEST(S3Bucket, HasTheAddressOfItsProvider) {
  EXPECT_EQ(bucket_url("data/a.zarr"), "https://data.s3.us-east-1.amazonaws.com");
  EXPECT_EQ(bucket_url("data", {.region_name = "cn-north-1"}),
            "https://data.s3.cn-north-1.amazonaws.com.cn");
  EXPECT_EQ(bucket_url("my.data", {.region_name = "eu-west-1"}),
            "https://s3.eu-west-1.amazonaws.com/my.data");
  EXPECT_EQ(bucket_url("data", {.endpoint_url = "HTTP://Host.invalid:80/s3/"}),
            "http://host.invalid/s3/data");
  EXPECT_EQ(bucket_url("data", {.endpoint_url = "https://host.invalid:9", .virtual_host = true}),
            "https://data.host.invalid:9");
}

TEST(S3Bucket, IsOnAwsOnlyAtItsOwnHosts) {
  const auto is_on_aws = [](const char* endpoint) {
    return S3Bucket({"s3", "data", ""}, {.s3 = {.endpoint_url = endpoint}}).is_on_aws();
  };
  EXPECT_TRUE(is_on_aws(""));
  EXPECT_TRUE(is_on_aws("https://s3.eu-west-1.amazonaws.com"));
  EXPECT_FALSE(is_on_aws("https://s3-gateway.eu-west-1.elb.amazonaws.com"));
  EXPECT_FALSE(is_on_aws("https://s3.amazonaws.com.invalid"));
}

TEST(S3Bucket, RefusesWhatWouldChangeItsHost) {
  EXPECT_THROW(bucket_url("data", {.region_name = "x.invalid/"}), ArgumentError);
  for (const char* place : {"", "..", "a@b", "a:1", "a?b", "data/../other"}) {
    EXPECT_THROW(bucket_url(place), ArgumentError) << place;
  }
}

TEST(Url, ResolvesARedirect) {
  const Url base = parse_url("https://me:p%40ss@Host.invalid/a b/é?token=1#part").value();
  EXPECT_EQ(base.text(), "https://host.invalid/a%20b/%C3%A9?token=1");
  EXPECT_EQ(base.login, "me:p@ss");
  EXPECT_EQ(parse_url("../c?d", &base).value().text(), "https://host.invalid/c?d");
  EXPECT_EQ(parse_url("//other.invalid:8/e", &base).value().origin(), "https://other.invalid:8");
  EXPECT_EQ(parse_url("file:///a", &base).has_value(), false);
  EXPECT_EQ(percent_decode("%41%4%zz%"), "A%4%zz%");
}

TEST(RemoteOptions, AreSetFromText) {
  RemoteOptions options;
  options.set("anon", "True");
  options.set("timeout", "2.5");
  options.set("client_kwargs.region_name", "eu-west-1");
  options.set("headers.X-Name", "a b");
  options.set("default_block_size", "8MiB");
  EXPECT_TRUE(options.s3.anon);
  EXPECT_EQ(options.connect_timeout.count() + options.read_timeout.count(), 5);
  EXPECT_EQ(options.s3.region_name, "eu-west-1");
  EXPECT_EQ(options.headers.at("X-Name"), "a b");
  EXPECT_EQ(options.s3.part_size, 8U << 20U);
  for (const char* name : {"secert", "anon", "retries", "timeout", "part_size"}) {
    EXPECT_THAT(
        [&] { options.set(name, "hunter2"); },
        ThrowsMessage<ArgumentError>(testing::AllOf(HasSubstr(name), Not(HasSubstr("hunter")))));
  }
}

using OpenStore = FolderTest;

TEST_F(OpenStore, TakesPathsAndUrls) {
  open_store((folder / "a").native())->put("key", "1");
  EXPECT_EQ(open_store("file://" + (folder / "a").native(), true)->get("key"), "1");
  const auto zip = open_store((folder / "b.ZIP").native());
  zip->put("key", "2");
  zip->close();
  EXPECT_EQ(files(), (Names{"a/key", "b.ZIP"}));

  const auto web = open_store("https://me:secret@host.invalid/a.zarr/?token=secret");
  EXPECT_EQ(web->name(), "https://host.invalid/a.zarr");
  EXPECT_TRUE(web->read_only());
  EXPECT_FALSE(open_store("gs://data/a")->read_only());
  EXPECT_THROW(open_store("ftp://host.invalid/a"), UnsupportedError);
}

TEST_F(OpenStore, GivesAPlaceInABucketOneIdentity) {
  const RemoteOptions anon = {.s3 = {.anon = true}};
  EXPECT_EQ(open_store("s3://data", false, anon)->identity("a/b"),
            open_store("s3://data//a/", true, anon)->identity("b"));
  EXPECT_NE(open_store("s3://data", false, anon)->identity(""),
            open_store("gs://data")->identity(""));
}

}  // namespace
}  // namespace blazarr::remote
