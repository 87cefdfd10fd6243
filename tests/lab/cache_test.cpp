#include <fcntl.h>
#include <gmock/gmock.h>

#include "tests/support/cache_contents.h"
#include "tests/support/docker_host.h"
#include "tests/support/lab.h"
#include "tests/support/program.h"
#include "tests/support/served_cache.h"

namespace headroom::test {
namespace {

/// Takes every block that the filesystem will give.
void fill(const LoopFilesystem& disk) {
  const Fd file{::open((disk / "filler").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)};
  off_t size = 0;
  for (off_t step = 64 << 20; step >= 1024; step /= 4) {
    while (::fallocate(file.get(), 0, size, step) == 0) size += step;
  }
}

TEST(CacheOnAFullDisk, PartlyUsedPacksAreStillCompacted) {
  std::vector<File> all;
  std::vector<File> half;
  for (int i = 0; i < 400; ++i) {
    all.push_back({std::to_string(i), noise(kib(50), i)});
    if (i % 2 == 0) half.push_back(all.back());
  }
  const Scratch scratch;
  write_layout(scratch.path(), make_image({make_layer(all)}), "all");
  write_layout(scratch.path(), make_image({make_layer(half)}), "half");
  const std::string layout = "oci:" + scratch.path().native();

  for (const auto& [type, size] : {std::pair{"ext4", mib(96)}, {"xfs", mib(320)}}) {
    SCOPED_TRACE(type);
    const LoopFilesystem disk{type, size};
    const Headroom headroom{"[cache]\nlimit = \"100%\"", disk / "state"};
    headroom.json({"cache", "import", layout + ":all", "app:all"});
    headroom.json({"cache", "import", layout + ":half", "app:half"});
    fill(disk);
    ASSERT_LT(disk.available().bytes, kib(256));

    EXPECT_THAT(headroom.run({"cache", "import", layout + ":half", "other:half"}).err,
                testing::HasSubstr("free some space"));
    headroom.json({"cache", "rm", "app:all"});
    headroom.json({"cache", "gc"});
    EXPECT_GT(disk.available().bytes, mib(8));
    const Json verification = headroom.json({"cache", "verify"});
    EXPECT_EQ(verification["blobs"].integer(), 3);
  }
}

TEST(CacheOnAFullDisk, SmallBlobsLeaveTheReserveToJobs) {
  const LoopFilesystem disk{"ext4", mib(100)};
  const std::string address = free_address();
  const Headroom headroom{
      fmt::format("ballast = 0\n[cache]\npath = '{}'\nlimit = '100%'\n[http]\nlisten = '{}'\nanonymous_push = true",
                  (disk / "cache").native(), address)};
  const RunningAgent agent{headroom};
  const Bytes reserve = (disk.used() + disk.available()).bytes.scaled(0.02);
  std::uint64_t seed = 0;
  for (const Bytes size : {mib(3), kib(300), kib(20)}) {
    for (bool stored = true; stored;) {
      const std::string blob = noise(size, ++seed);
      stored =
          send({.method = "POST",
                .url = fmt::format("http://{}/v2/app/blobs/uploads/?digest={}", address, Digest::of(blob).string()),
                .body = blob})
              .ok();
    }
  }
  EXPECT_GT(seed, 20);
  EXPECT_GT(disk.available().bytes, reserve.scaled(0.8));
}

TEST(CacheArchives, DockerLoadsWhatItSavedAfterATripThroughTheCache) {
  for (const DockerStore store : {DockerStore::classic, DockerStore::containerd}) {
    SCOPED_TRACE(name_of(store));
    const Scratch scratch;
    const LoopFilesystem disk{"ext4", mib(256)};
    const LabDocker docker{store, disk.path()};
    const Headroom headroom;
    const std::string archive = scratch / "image.tar";
    const auto load = [&](const std::string& name) {
      headroom.json({"cache", "export", name, "docker-archive:" + archive});
      docker.run({"load", "--input", archive});
      return docker.run({"inspect", "--format", "{{.RootFS.Layers}}", name});
    };
    write_layout(scratch / "layout", make_index({prose_image(1, 10)}));
    headroom.json({"cache", "import", "oci:" + (scratch / "layout").native(), "first:1"});
    const std::string layers = load("first:1");
    EXPECT_THAT(layers, testing::HasSubstr(make_layer(prose_files(1, 10)).diff_id.string()));

    docker.run({"save", "--output", archive, "first:1"});
    docker.run({"rmi", "first:1"});
    headroom.json({"cache", "import", "docker-archive:" + archive, "second:1"});
    EXPECT_EQ(load("second:1"), layers);
  }
}

}  // namespace
}  // namespace headroom::test
