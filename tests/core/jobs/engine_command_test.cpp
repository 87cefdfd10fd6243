#include "core/jobs/engine_command.h"

#include <gmock/gmock.h>

#include "base/text.h"

namespace headroom {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::optional<EngineCommand> parse(std::string_view line) {
  const std::vector<std::string_view> words = split(line, ' ');
  return EngineCommand::parse({words.begin(), words.end()});
}

Claims claims_of(std::string_view line) {
  Claims claims;
  add_claims(parse(line).value(), claims);
  return claims;
}

TEST(EngineCommand, IsReadInEverySpellingAndWrittenBack) {
  const EngineCommand command =
      parse("/usr/bin/docker -c build buildx --builder b build -ta -t=b --tag c --push . --load=false --label x=y")
          .value();
  EXPECT_EQ(command.verb, "build");
  EXPECT_THAT(command.values("--tag"), ElementsAre("a", "b", "c"));
  EXPECT_THAT(command.operands, ElementsAre("."));
  EXPECT_TRUE(command.has("--push"));
  EXPECT_FALSE(command.has("--load"));
  EXPECT_EQ(
      join(command.words(), " "),
      "/usr/bin/docker -c build buildx --builder b build --tag=a --tag=b --tag=c --push --load=false --label=x=y -- .");
  EXPECT_EQ(parse("podman image build .").value().program, "podman");
  EXPECT_FALSE(parse("make build"));
  EXPECT_FALSE(parse("docker --host"));
}

TEST(EngineCommand, KnowsWhichFlagsTakeNoValue) {
  for (const char* line :
       {"podman build --log-rusage . --inherit-labels -t a", "docker build -qt a .", "docker pull -q --platform a .",
        "docker compose --progress plain build --with-dependencies .", "docker-compose up -dt 3 --wait ."}) {
    EXPECT_THAT(parse(line).value().operands, ElementsAre(".")) << line;
  }
  EXPECT_EQ(join(parse("docker -c x compose -f a.yml build").value().client_with({"ps"}), " "), "docker -c x ps");
  EXPECT_EQ(join(parse("docker-compose -f a.yml build").value().client_with({"ps"}), " "), "docker ps");
}

TEST(EngineCommand, ClaimsWhatItUsesAndNothingElse) {
  EXPECT_THAT(claims_of("docker pull docker.io/library/debian").images, ElementsAre("debian:latest"));
  EXPECT_THAT(claims_of("docker buildx build --push -t a/b:1 --build-arg token=x dir").pushed, ElementsAre("a/b:1"));
  for (const char* line : {"nerdctl -n ci run app", "buildah from app", "docker compose -f ci.yml -p one pull app"}) {
    EXPECT_THAT(claims_of(line).images, ElementsAre("app:latest")) << line;
  }
  EXPECT_THAT(claims_of("docker tag a b").built, IsEmpty());
  EXPECT_THAT(claims_of("docker rmi debian").images, IsEmpty());
  EXPECT_THAT(claims_of("docker login -p secret").images, IsEmpty());
}

}  // namespace
}  // namespace headroom
