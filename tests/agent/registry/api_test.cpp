#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/parallel.h"
#include "tests/support/lab.h"
#include "tests/support/served_cache.h"

namespace headroom::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const Headers kAsManifest{{"Content-Type", std::string{media_type::kOciManifest}}};

std::string blob_path(const std::string& repository, const std::string& content) {
  return fmt::format("/v2/{}/blobs/{}", repository, Digest::of(content).string());
}

Image small_image(std::uint64_t seed) { return make_image({noise_layer(kib(2), seed)}); }

const std::string& text_of(const Image& image) { return *image.blobs.back().content; }

class RegistryApi : public testing::Test {
 protected:
  std::string begin(const std::string& repository = "app") const {
    return served_.send("POST", "/v2/" + repository + "/blobs/uploads/").header("location");
  }
  HttpResponse complete(const std::string& upload, const std::string& whole, const std::string& rest = {}) const {
    return served_.send("PUT", upload + "?digest=" + url_encode(Digest::of(whole).string()), rest);
  }
  void push_as(const Image& image, const std::string& name) const { push(image, served_.host() + "/" + name); }
  Json get_json(const std::string& path) const { return Json::parse(served_.get(path).body, path); }

  ServedCache served_;
};

TEST_F(RegistryApi, ServesAManifestAsItWasPushed) {
  const Image image = make_index({small_image(1)});
  push_as(image, "team/app:v1");
  for (const std::string& version : {std::string{"v1"}, image.descriptor.digest.string()}) {
    const HttpResponse got = served_.get("/v2/team/app/manifests/" + version);
    EXPECT_EQ(got.body, text_of(image));
    EXPECT_EQ(got.header("content-type"), media_type::kOciIndex);
    const HttpResponse head = served_.send("HEAD", "/v2/team/app/manifests/" + version);
    EXPECT_EQ(head.header("docker-content-digest"), image.descriptor.digest.string());
    EXPECT_EQ(head.header("content-length"), std::to_string(got.body.size()));
  }
  EXPECT_EQ(outcome(served_.get("/v2/team/app/manifests/v2")), "404 MANIFEST_UNKNOWN");
  EXPECT_EQ(outcome(served_.get("/v2/team/manifests/v1")), "404 MANIFEST_UNKNOWN");
}

TEST_F(RegistryApi, NamesMayHoldTheWordsOfTheApi) {
  for (const std::string name : {"blobs", "a/manifests/b", "blobs/uploads", "tags/list", "v2/referrers"}) {
    push_as(small_image(1), name + ":list");
    EXPECT_THAT(get_json("/v2/" + name + "/tags/list")["tags"].strings(), ElementsAre("list")) << name;
  }
}

TEST_F(RegistryApi, RefusesMalformedNamesAndWrongMethods) {
  EXPECT_EQ(outcome(served_.get("/v2/App/tags/list")), "400 NAME_INVALID");
  EXPECT_EQ(outcome(served_.get("/v2/a%2F..%2Fb/tags/list")), "400 NAME_INVALID");
  EXPECT_EQ(outcome(served_.get("/v2/app/blobs/sha256:12")), "400 DIGEST_INVALID");
  EXPECT_EQ(outcome(served_.get("/v2/app/manifests/md5:12")), "400 DIGEST_INVALID");
  EXPECT_EQ(outcome(served_.get("/v2/app/manifests/.tag")), "404 MANIFEST_UNKNOWN");
  EXPECT_EQ(outcome(served_.send("PUT", "/v2/app/manifests/.tag", "{}")), "400 MANIFEST_INVALID");
  EXPECT_EQ(outcome(served_.get("/v2/app/blobs/uploads/nothing")), "404 BLOB_UPLOAD_UNKNOWN");
  EXPECT_EQ(outcome(served_.get("/v2/app/tags/list")), "404 NAME_UNKNOWN");
  EXPECT_EQ(outcome(served_.get("/v2/app")), "404 UNSUPPORTED");
  EXPECT_EQ(served_.send("POST", "/v2/app/manifests/v1").header("allow"), "GET, HEAD, PUT, DELETE");
}

TEST_F(RegistryApi, TakesChunksInOrderOnly) {
  const std::string upload = begin();
  const auto patch = [&](const std::string& chunk, const std::string& range) {
    const HttpResponse response = served_.send("PATCH", upload, chunk, {{"Content-Range", range}});
    return outcome(response) + " " + response.header("range");
  };
  EXPECT_EQ(patch("abcd", "0-3"), "202 0-3");
  EXPECT_EQ(patch("abcd", "0-3"), "416 BLOB_UPLOAD_INVALID 0-3");
  EXPECT_EQ(patch("gh", "6-7"), "416 BLOB_UPLOAD_INVALID 0-3");
  EXPECT_EQ(patch("e", "4-5"), "400 SIZE_INVALID ");
  EXPECT_EQ(served_.get(upload).header("range"), "0-3");
  EXPECT_EQ(patch("ef", "4-5"), "202 0-5");
  EXPECT_EQ(complete(upload, "abcdefgh", "gh").header("location"), blob_path("app", "abcdefgh"));
  EXPECT_EQ(served_.get(blob_path("app", "abcdefgh")).body, "abcdefgh");
  EXPECT_EQ(outcome(served_.get(upload)), "404 BLOB_UPLOAD_UNKNOWN");
}

TEST_F(RegistryApi, KeepsEmptyAndSha512Blobs) {
  EXPECT_EQ(served_.post_blob("app", "").status, 201);
  EXPECT_EQ(served_.send("HEAD", blob_path("app", "")).header("content-length"), "0");
  Hasher hasher{"sha512"};
  hasher.add("content");
  const std::string digest = hasher.finish().string();
  EXPECT_EQ(served_.send("PUT", begin() + "?digest=" + digest, "content").status, 201);
  EXPECT_EQ(served_.get("/v2/app/blobs/" + digest).body, "content");
}

TEST_F(RegistryApi, WrongDigestAndCancellingKeepNothing) {
  const std::string wrong = begin();
  EXPECT_EQ(outcome(complete(wrong, "promised", "delivered")), "400 DIGEST_INVALID");
  const std::string cancelled = begin();
  served_.send("PATCH", cancelled, "some");
  EXPECT_EQ(served_.send("DELETE", cancelled).status, 204);
  for (const std::string& path : {wrong, cancelled, blob_path("app", "promised"), blob_path("app", "delivered")}) {
    EXPECT_EQ(served_.get(path).status, 404) << path;
  }
  EXPECT_EQ(served_.cache().stats().blobs, 0U);
}

TEST_F(RegistryApi, CutOffRequestAddsNothingToItsUpload) {
  const std::string upload = begin();
  served_.send("PATCH", upload, "first");
  // Even though the part that came is all that the digest asks for.
  const std::string target = upload + "?digest=" + Digest::of("firstlost").string();
  for (const std::string framing :
       {"Content-Length: 10\r\n\r\nlost", "Transfer-Encoding: chunked\r\n\r\n4\r\nlost\r\n"}) {
    {
      RawConnection connection{served_.host()};
      const std::size_t body = framing.find("\r\n\r\n") + 4;
      connection.write(fmt::format("PUT {} HTTP/1.1\r\nHost: test\r\nExpect: 100-continue\r\n", target));
      connection.write(framing.substr(0, body));
      connection.read("100 Continue");
      connection.write(framing.substr(body));
    }
    EXPECT_TRUE(eventually([&] { return served_.get(upload).header("range") == "0-4"; }));
    EXPECT_EQ(served_.cache().stats().blobs, 0U);
  }
  EXPECT_EQ(complete(upload, "firstsecond", "second").status, 201);
}

TEST_F(RegistryApi, BlobsAndUploadsBelongToTheirRepository) {
  served_.post_blob("app", "content");
  EXPECT_EQ(outcome(served_.get(blob_path("other", "content"))), "404 BLOB_UNKNOWN");
  EXPECT_EQ(served_.get("/v2/other" + begin().substr(std::string{"/v2/app"}.size())).status, 404);

  const std::string mount = "/v2/other/blobs/uploads/?mount=" + Digest::of("content").string() + "&from=";
  EXPECT_EQ(served_.send("POST", mount + "absent").status, 202);
  EXPECT_EQ(served_.send("POST", mount + "app").status, 201);
  EXPECT_EQ(served_.send("DELETE", blob_path("app", "content")).status, 202);
  EXPECT_EQ(served_.send("DELETE", blob_path("app", "content")).status, 404);
  EXPECT_EQ(served_.get(blob_path("other", "content")).body, "content");
}

TEST_F(RegistryApi, ServesRanges) {
  served_.post_blob("app", "0123456789");
  const auto part = [&](const std::string& range) {
    const HttpResponse response = served_.get(blob_path("app", "0123456789"), {{"Range", range}});
    return fmt::format("{} [{}] {}", response.status, response.header("content-range"), response.body);
  };
  EXPECT_EQ(part("bytes=2-4"), "206 [bytes 2-4/10] 234");
  EXPECT_EQ(part("bytes=7-"), "206 [bytes 7-9/10] 789");
  EXPECT_EQ(part("bytes=-2"), "206 [bytes 8-9/10] 89");
  EXPECT_EQ(part("bytes=-20"), "206 [bytes 0-9/10] 0123456789");
  EXPECT_EQ(part("bytes=8-18446744073709551615"), "206 [bytes 8-9/10] 89");
  for (const char* range : {"bytes=5-2", "bytes=10-", "bytes=-0"}) EXPECT_EQ(part(range), "416 [bytes */10] ");
  for (const char* range : {"bytes=0-1,4-5", "lines=1-2", "bytes=-"}) EXPECT_EQ(part(range), "200 [] 0123456789");
}

TEST_F(RegistryApi, RefusesManifestsThatItCouldNotServeWhole) {
  const std::string text = text_of(small_image(1));
  const auto put_as = [&](const std::string& version, const std::string& body, const Headers& headers = kAsManifest) {
    return outcome(served_.send("PUT", "/v2/app/manifests/" + version, body, headers));
  };
  EXPECT_EQ(put_as("v1", text), "400 MANIFEST_BLOB_UNKNOWN");
  EXPECT_EQ(put_as("v1", text.substr(1)), "400 MANIFEST_INVALID");
  EXPECT_EQ(put_as("v1", R"({"schemaVersion": 1})"), "400 MANIFEST_INVALID");
  EXPECT_EQ(put_as(Digest::of("other").string(), text), "400 DIGEST_INVALID");
  const std::string oversized = text + std::string(kManifestLimit.count, ' ');
  EXPECT_EQ(put_as("v1", oversized), "413 MANIFEST_INVALID");
  EXPECT_EQ(put_as("v1", oversized, {{"Transfer-Encoding", "chunked"}}), "413 MANIFEST_INVALID");
  EXPECT_EQ(served_.cache().stats().blobs, 0U);
}

TEST_F(RegistryApi, NeverServesAManifestAsAPage) {
  const Image image = small_image(1);
  push_as(image, "app:v1");
  EXPECT_EQ(served_.send("PUT", "/v2/app/manifests/v2", text_of(image), {{"Content-Type", "text/html"}}).status, 201);
  EXPECT_EQ(served_.get("/v2/app/manifests/v2").header("content-type"), media_type::kOciManifest);
  const std::string page = Json::parse(text_of(image), "it").with("mediaType", "text/html").dump();
  EXPECT_EQ(outcome(served_.send("PUT", "/v2/app/manifests/v3", page)), "400 MANIFEST_INVALID");
}

TEST_F(RegistryApi, DeletesATagOrAManifestWithAllItsTags) {
  const Image image = small_image(1);
  for (const std::string tag : {"a", "b", "c"}) push_as(image, "app:" + tag);
  EXPECT_EQ(served_.send("DELETE", "/v2/app/manifests/a").status, 202);
  EXPECT_THAT(get_json("/v2/app/tags/list")["tags"].strings(), ElementsAre("b", "c"));
  EXPECT_EQ(served_.send("DELETE", "/v2/app/manifests/" + image.descriptor.digest.string()).status, 202);
  EXPECT_EQ(served_.get("/v2/app/manifests/b").status, 404);
  EXPECT_EQ(outcome(served_.send("DELETE", "/v2/app/manifests/b")), "404 MANIFEST_UNKNOWN");
}

TEST_F(RegistryApi, ListsInPages) {
  for (const std::string name : {"app:c", "app:a", "app:b", "lib:a"}) push_as(small_image(1), name);
  const HttpResponse first = served_.get("/v2/app/tags/list?n=2");
  EXPECT_EQ(first.body, R"({"name":"app","tags":["a","b"]})");
  EXPECT_EQ(first.header("link"), R"(</v2/app/tags/list?n=2&last=b>; rel="next")");
  const HttpResponse last = served_.get("/v2/app/tags/list?n=2&last=b");
  EXPECT_EQ(last.body + last.header("link"), R"({"name":"app","tags":["c"]})");
  const HttpResponse none = served_.get("/v2/app/tags/list?n=0");
  EXPECT_EQ(none.body + none.header("link"), R"({"name":"app","tags":[]})");
  EXPECT_EQ(served_.get("/v2/app/tags/list?n=many").status, 400);
  EXPECT_THAT(get_json("/v2/_catalog")["repositories"].strings(), ElementsAre("app", "lib"));
}

TEST_F(RegistryApi, ListsTheReferrersOfASubjectThatMayBeAbsent) {
  const Image image = small_image(1);
  push_as(image, "app:v1");
  const Descriptor subject = small_image(2).descriptor;
  const std::string referrers = "/v2/app/referrers/" + subject.digest.string();
  EXPECT_THAT(served_.get(referrers).body, HasSubstr(R"("manifests":[])"));
  for (const std::string type : {"sbom", "signature"}) {
    const Json artifact = Json::parse(text_of(image), "it")
                              .with("artifactType", "application/" + type + "+json")
                              .with("subject", subject.to_json());
    EXPECT_EQ(served_.send("PUT", "/v2/app/manifests/" + type, artifact.dump(), kAsManifest).header("oci-subject"),
              subject.digest.string());
  }
  EXPECT_EQ(get_json(referrers)["manifests"].elements().size(), 2U);
  const HttpResponse filtered = served_.get(referrers + "?artifactType=application/sbom+json");
  EXPECT_EQ(filtered.header("oci-filters-applied"), "artifactType");
  EXPECT_THAT(filtered.body, AllOf(HasSubstr("sbom"), testing::Not(HasSubstr("signature"))));
}

TEST_F(RegistryApi, ManyClientsPushAndPullTheSameLayerWhileItIsDeduplicatedAndCollected) {
  const TestLayer shared = noise_layer(kib(256), 1);
  const std::jthread upkeep{[&](const std::stop_token& stop) {
    while (sleep_for(std::chrono::milliseconds{20}, stop)) {
      served_.cache().deduplicate_next({});
      served_.cache().collect();
    }
  }};
  parallel_for(32, 32, [&](std::size_t client) {
    const std::string name = fmt::format("app{}", client % 4);
    push_as(make_image({shared, noise_layer(kib(1), 2 + client)}), fmt::format("{}:v{}", name, client));
    EXPECT_TRUE(served_.get(blob_path(name, *shared.blob.content)).body == *shared.blob.content);
  });
  EXPECT_EQ(served_.cache().stats().tags, 32U);
}

}  // namespace
}  // namespace headroom::test
