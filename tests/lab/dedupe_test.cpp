#include "core/dedupe/dedupe.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <thread>

#include "base/folder.h"
#include "base/text.h"
#include "core/host/configuration.h"
#include "core/host/host.h"
#include "tests/support/images.h"
#include "tests/support/lab.h"
#include "tests/support/program.h"
#include "tests/support/stores.h"

namespace headroom::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

double number(const Json& report, const char* key) { return report[key].number(); }

std::string layouts_in(const Path& folder) { return path_source("layout", folder / "*"); }

/// Builds of one application: the same files of 4 KiB to 18 MiB, each time in a layer with another digest.
class Rebuilds {
 public:
  Rebuilds() {
    files_ = {{"bin/busybox", read_file(busybox_path()).value(), 0755}, {"app/large", noise(mib(18) + Bytes{7}, 0)}};
    for (std::uint64_t i = 0; i < 300; ++i)
      files_.push_back({fmt::format("app/{}", i), noise({4096 + i * i / 2}, i + 1)});
    for (const File& file : files_) common_ += Bytes{file.content.size()};
  }

  Bytes common() const { return common_; }

  /// With one file of its own, as large as that of every other build.
  TestLayer layer(std::uint64_t build) const {
    std::vector<File> files = files_;
    files.push_back({"app/own", noise(kib(64), 1000 + build)});
    return make_layer(files);
  }

 private:
  std::vector<File> files_;
  Bytes common_;
};

std::string checksums_in(const LabDocker& docker, const std::string& image) {
  return docker.run({"run", "--rm", "--network=none", image, "/bin/busybox", "sh", "-c", "/bin/busybox md5sum /app/*"});
}

std::string saved_diff_id(const LabDocker& docker, const std::string& image) {
  const Scratch scratch;
  docker.run({"save", "--output", scratch / "image.tar", image});
  output_of({.arguments = {"tar", "-xf", "image.tar"}, .folder = scratch.path()});
  const Json manifest = Json::parse(read_file(scratch / "manifest.json").value(), "manifest.json");
  const std::string layer = manifest.elements().at(0)["Layers"].strings().at(0);
  return Digest::of(output_of({.arguments = {"gzip", "-dcf", scratch / layer}})).string();
}

class DedupeOnXfs : public testing::TestWithParam<DockerStore> {};

TEST_P(DedupeOnXfs, FreesTheDuplicatesAndImagesStayAsTheyWere) {
  const LoopFilesystem disk{"xfs", mib(512)};
  const LabRegistry registry;
  const LabDocker docker{GetParam(), disk.path()};
  const Rebuilds rebuilds;
  std::vector<std::string> images;
  std::vector<std::string> diff_ids;
  for (std::uint64_t build = 0; build < 3; ++build) {
    const TestLayer layer = rebuilds.layer(build);
    images.push_back(push(make_image({layer}), fmt::format("{}/app:{}", registry.host(), build)));
    diff_ids.push_back(layer.diff_id.string());
    docker.run({"pull", images.back()});
  }
  const std::string checksums = checksums_in(docker, images[1]);
  docker.run({"run", "--detach", "--network=none", images[2], "/bin/busybox", "sleep", "1000"});
  const Headroom headroom{"min_age = 0\n" + docker.source()};
  const double duplicates = rebuilds.common().real() * 2;

  const Bytes before = disk.used().bytes;
  const Json dry = headroom.json({"dedupe", "--dry-run"});
  EXPECT_EQ(number(dry, "freed_bytes"), 0);
  EXPECT_NEAR(disk.used().bytes.real(), before.real(), mib(1).real());

  const Json report = headroom.json({"dedupe"});
  const double freed = (before - disk.used().bytes).real();
  fmt::print("freed {:.1f}% of the duplicate bytes\n", 100 * freed / duplicates);
  EXPECT_GE(freed, 0.9 * duplicates);
  EXPECT_EQ(number(report, "planned_bytes"), number(dry, "planned_bytes"));
  EXPECT_NEAR(number(report, "planned_bytes"), freed, 0.03 * freed);
  EXPECT_NEAR(number(report, "freed_bytes"), freed, 0.03 * freed);

  EXPECT_EQ(checksums_in(docker, images[1]), checksums);
  for (std::size_t i = 0; i < images.size(); ++i) EXPECT_EQ(saved_diff_id(docker, images[i]), diff_ids[i]);

  const Json again = headroom.json({"dedupe"});
  EXPECT_EQ(number(again, "planned_bytes"), 0);
  EXPECT_EQ(number(again, "hashed_bytes"), 0);

  // The running container keeps the common files, so removing the other two images frees only what is theirs.
  EXPECT_NEAR(number(headroom.json({"status"})["filesystems"].elements().at(0), "shared"), freed, 0.03 * freed);
  const Json pruned = headroom.json({"prune", "--free", "100%"}, 3);
  EXPECT_EQ(pruned["removed"].elements().size(), 2U);
  EXPECT_NEAR(number(pruned, "planned_bytes"), number(pruned, "freed_bytes"), mib(2).real());
}

INSTANTIATE_TEST_SUITE_P(Stores, DedupeOnXfs, testing::ValuesIn(kAllStores),
                         [](const auto& instance) { return name_of(instance.param); });

TEST(Dedupe, SharesAcrossEnginesAndLayoutsOnBtrfs) {
  const LoopFilesystem disk{"btrfs", mib(512)};
  const LabRegistry registry;
  const LabDocker classic{DockerStore::classic, disk / "a"};
  const LabDocker containerd{DockerStore::containerd, disk / "b"};
  const Image image = make_image({noise_layer(mib(8), 1)});
  const std::string name = push(image, registry.host() + "/base:1");
  classic.run({"pull", name});
  containerd.run({"pull", name});
  write_layout(disk / "layouts/base", image);
  const Headroom headroom{classic.source() + containerd.source() + layouts_in(disk / "layouts")};

  // Once as a file in two stores, and once as a blob in a store and a layout.
  EXPECT_NEAR(number(headroom.json({"dedupe"}), "freed_bytes"), mib(16).real(), mib(1).real());
  EXPECT_EQ(number(headroom.json({"dedupe"}), "planned_bytes"), 0);
}

TEST(Dedupe, OnExt4LeavesAnEnginesFilesAndSaysWhatXfsWouldFree) {
  const LoopFilesystem disk{"ext4", mib(128)};
  const LabRegistry registry;
  const LabDocker docker{DockerStore::classic, disk.path()};
  for (const std::string tag : {"1", "2"}) {
    const Image image = make_image({make_layer({{"common", noise(mib(4), 1)}, {"tag", tag}})});
    docker.run({"pull", push(image, registry.host() + "/app:" + tag)});
  }
  const Headroom headroom{docker.source()};

  const Json report = headroom.json({"dedupe"});
  EXPECT_EQ(number(report, "planned_bytes"), 0);
  EXPECT_EQ(report["filesystems"].elements().at(0)["xfs_would_free_bytes"].bytes(), mib(4));
  EXPECT_THAT(headroom.run({"dedupe"}).out, HasSubstr("On xfs with reflinks, dedupe would free 4"));
  EXPECT_EQ(output_of({.arguments = {"find", docker.root(), "-type", "f", "-links", "+1"}}), "");
}

class DedupeByLinks : public testing::TestWithParam<std::string> {};

TEST_P(DedupeByLinks, JoinsOnlyGenuineBlobsOfEqualOwnerAndMode) {
  const LoopFilesystem disk{GetParam(), mib(320)};
  const TestLayer layer = noise_layer(mib(4), 1);
  const auto blob = [&](const char* layout) { return disk / layout / layer.blob.descriptor.digest.blob_path(); };
  for (const char* name : {"a", "b", "mode", "owner", "spoiled"}) write_layout(disk / name, make_image({layer}));
  fs::permissions(blob("mode"), fs::perms::owner_read);
  ASSERT_EQ(::chown(blob("owner").c_str(), 1234, 0), 0);
  put(blob("spoiled"), noise(layer.blob.descriptor.size, 2));
  fs::rename(disk / "spoiled", disk / "z");
  const Headroom headroom{"min_age = 0\n" + layouts_in(disk.path())};

  headroom.json({"dedupe", "--dry-run"});
  EXPECT_EQ(fs::hard_link_count(blob("a")), 1U);

  const Json report = headroom.json({"dedupe"});
  EXPECT_THAT(report["warnings"].dump(), HasSubstr("does not hash to its name"));
  // The spoiled blob may have been the one to keep, which only reading it could show.
  const double freed = number(report, "freed_bytes") + number(headroom.json({"dedupe"}), "freed_bytes");
  EXPECT_NEAR(freed, mib(4).real(), kib(128).real());
  EXPECT_TRUE(fs::equivalent(blob("a"), blob("b")));
  EXPECT_EQ(fs::hard_link_count(blob("a")), 2U);
  EXPECT_EQ(read_file(blob("b")), *layer.blob.content);
  EXPECT_EQ(number(headroom.json({"dedupe"}), "hashed_bytes"), 0);

  // One of the two links becomes garbage, which frees nothing and does not look like a running export.
  write_layout(disk / "b", make_image({noise_layer(kib(8), 3)}));
  const Json pruned = headroom.json({"prune", "--free", "100%"}, 3);
  EXPECT_LT(number(pruned, "planned_bytes"), kib(128).real());
  EXPECT_FALSE(fs::exists(blob("b")));
  EXPECT_EQ(read_file(blob("a")), *layer.blob.content);
}

INSTANTIATE_TEST_SUITE_P(Filesystems, DedupeByLinks, testing::Values("ext4", "xfs-plain"));

TEST(Dedupe, SparseBlobsAreSharedOnceAndAWrongNameIsNotTrusted) {
  const LoopFilesystem disk{"xfs", mib(320)};
  TestLayer layer = noise_layer(kib(8), 1);
  layer.blob = make_blob(media_type::kOciTar, noise(mib(1), 1) + std::string(mib(1).count, '\0'));
  const auto blob = [&](const char* layout) { return disk / layout / layer.blob.descriptor.digest.blob_path(); };
  for (const char* name : {"a", "b", "c"}) {
    write_layout(disk / name, make_image({layer}));
    output_of({.arguments = {"fallocate", "--dig-holes", blob(name)}});
  }
  const std::string spoiled = noise(mib(2), 2);
  put(blob("c"), spoiled);
  const Headroom headroom{layouts_in(disk.path())};

  const double freed =
      number(headroom.json({"dedupe"}), "freed_bytes") + number(headroom.json({"dedupe"}), "freed_bytes");
  EXPECT_NEAR(freed, mib(1).real(), kib(128).real());
  EXPECT_EQ(read_file(blob("c")), spoiled);
  EXPECT_EQ(number(headroom.json({"dedupe"}), "planned_bytes"), 0);
}

TEST(Dedupe, StoppedRunKeepsWhatItHasDone) {
  const LoopFilesystem disk{"xfs", mib(512)};
  const Image image = make_image({noise_layer(mib(4), 1)});
  for (int i = 0; i < 60; ++i) write_layout(disk / std::to_string(i), image);
  const Scratch state;
  Host host{parse_config("discover = false\n" + layouts_in(disk.path()), "test"), state.path()};
  const Bytes whole = host.dedupe(true, {}).planned;
  const Bytes before = disk.available().bytes;

  std::stop_source stop;
  std::jthread watcher{[&](const std::stop_token& done) {
    while (!done.stop_requested() && Bytes{fs::space(disk.path()).available} < before + mib(8))
      std::this_thread::yield();
    stop.request_stop();
  }};
  host.dedupe(false, stop.get_token());
  const Bytes freed = disk.available().bytes - before;

  EXPECT_GT(freed, mib(4));
  EXPECT_NEAR(host.dedupe(false, {}).planned.real(), (whole - freed).real(), mib(1).real());
  EXPECT_NEAR((disk.available().bytes - before).real(), whole.real(), mib(1).real());
}

}  // namespace
}  // namespace headroom::test
