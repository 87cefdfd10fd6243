#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/text.h"
#include "tests/support/planning.h"
#include "tests/support/wheels.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::DoubleNear;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

/// The wheels' sizes are powers of two, so that a step's size in MiB says which were chosen.
class Installs : public testing::Test {
 protected:
  explicit Installs(FakeIndex::Options options = {}) : index_{std::move(options)} {
    index_.add("app-1.0-py3-none-any.whl", mib(1),
               {"Core_Lib<2", "docs; extra == 'docs'", "windows; sys_platform == 'win32'"});
    index_.add("core_lib-1.9+cpu-cp311-cp311-manylinux_2_28_x86_64.whl", mib(2));
    index_.add("core_lib-2.0-cp311-cp311-manylinux_2_28_x86_64.whl", mib(4));
    index_.add("docs-1-py3-none-any.whl", mib(8));
    const Json settings =
        Json::object({{"Env", std::vector<std::string>{"PYTHON_VERSION=3.11.4", "PYTHONDONTWRITEBYTECODE=1"}}});
    base_ = registry_.add("base:1", make_index({make_image({noise_layer(kib(4), 1)}, kAmd64, settings),
                                                make_image({noise_layer(kib(4), 2)}, kArm64, settings)}));
  }

  /// Without `--platform`, for amd64.
  Json plan(const std::string& lines, std::vector<std::string> arguments = {}) const {
    project_.write("Dockerfile",
                   fmt::format("FROM {0} AS base\nENV PIP_INDEX_URL={1} UV_DEFAULT_INDEX={1}\nWORKDIR /app\n{2}\n",
                               base_, index_.url(), lines));
    if (join(arguments, " ").find("--platform") == std::string::npos) arguments.emplace_back("--platform=linux/amd64");
    arguments.emplace_back("--free=1TB");
    return project_.plan(arguments);
  }
  static Json last_step(const Json& plan) { return plan["builds"].elements().at(0)["steps"].elements().back(); }
  static int mib_of(const Json& step) { return static_cast<int>(step["size"]["expected"].bytes().count >> 20); }
  int size_of(const std::string& lines) const {
    const Json step = last_step(plan(lines));
    EXPECT_EQ(step["size"]["evidence"].string(), "estimated") << lines << "\n" << step["source"].string();
    return mib_of(step);
  }

  FakeIndex index_;
  FakeRegistry registry_;
  Project project_;
  std::string base_;
};

TEST_F(Installs, FollowDependenciesExtrasAndMarkers) {
  EXPECT_EQ(size_of("RUN pip install app"), 3);
  EXPECT_EQ(size_of("RUN pip install --no-deps app"), 1);
  EXPECT_EQ(size_of("RUN python3 -m pip --no-cache-dir install -qU 'app[docs]>=1' >/dev/null 2>&1"), 11);
  EXPECT_EQ(size_of("ARG P=\"core.lib docs\"\nRUN [\"true\"]\nRUN set -e; uv pip install --system $P # app"), 12);
  EXPECT_EQ(size_of("RUN [\"pip3\", \"install\", \"core-lib\", \"app\"]"), 3);
  EXPECT_EQ(size_of("RUN pip install 'core-lib<2'\nRUN pip install app"), 1);
  EXPECT_EQ(last_step(plan("RUN pip install app"))["source"].string(), "2 wheels for Python 3.11");
}

TEST_F(Installs, AddTheExtrasOfWhatIsInstalled) {
  EXPECT_EQ(size_of("RUN pip install app\nRUN pip install app[docs]"), 8);
  EXPECT_EQ(size_of("RUN pip install --no-deps app\nRUN pip install app"), 2);
}

TEST_F(Installs, AreAGuessWhereOnlyTheShellKnows) {
  const Json branches = last_step(plan("RUN if [ -e /gpu ]; then pip install docs; else pip install docs app; fi"));
  EXPECT_EQ(mib_of(branches), 19);
  EXPECT_EQ(branches["size"]["evidence"].string(), "assumed");
  EXPECT_EQ(size_of("RUN if [ -e /gpu ]; then true; fi; pip install docs || true"), 8);
  for (const char* line :
       {"RUN . ./versions && pip install $PACKAGES", "RUN for p in docs; do pip install \"$p\"; done",
        "RUN pip install app && pipenv install", "RUN pip install app && xargs pip install <list"}) {
    EXPECT_GE(mib_of(last_step(plan(line))), 500) << line;
  }
  EXPECT_GE(last_step(plan("RUN pip install app absent"))["size"]["high"].bytes(), mib(2000));
}

TEST_F(Installs, KeepWhatIsKnownBesideWhatIsNot) {
  EXPECT_EQ(size_of("RUN pip install docs && python -m pip list && uv pip check"), 8);
  EXPECT_LT(mib_of(last_step(plan("RUN pip install docs && find / -name pip"))), 100);
  EXPECT_EQ(mib_of(last_step(plan("RUN pip install -t /v docs\nRUN [ -e /dev ] || pip install -t /v --no-deps app\n"
                                  "FROM scratch\nCOPY --from=base /v /v"))),
            9);
  project_.write("uv.lock",
                 "[[package]]\nname = 'own'\nsource = { virtual = '.' }\ndependencies = [{ name = 'large' }]\n"
                 "[[package]]\nname = 'large'\n"
                 "wheels = [{ url = 'http://127.0.0.1:1/large-1-py3-none-any.whl', size = 900000000 }]\n");
  EXPECT_GT(mib_of(last_step(plan("COPY . .\nRUN uv sync --frozen", {"--offline"}))), 2500);
}

TEST_F(Installs, FollowAProjectsOwnExtrasAndPython) {
  project_.write("pyproject.toml",
                 "[project]\nname = 'own'\nrequires-python = '>=3.13'\n[project.optional-dependencies]\n"
                 "more = ['docs']\nall = ['own[more]']\ngit = ['private @ git+https://127.0.0.1/private']\n");
  EXPECT_EQ(size_of("COPY . .\nRUN pip install .[all]"), 8);
  EXPECT_THAT(last_step(plan("COPY . .\nRUN pip install .[git]"))["source"].string(), HasSubstr("a source of its own"));
  project_.write("uv.lock", fmt::format(R"([[package]]
name = "own"
source = {{ virtual = "." }}
[package.optional-dependencies]
more = [{{ name = "docs", marker = "extra == 'extra-3-own-more' and extra != 'extra-3-own-all'" }}]
[[package]]
name = "docs"
wheels = [{{ url = "{}docs-1-py3-none-any.whl" }}]
)",
                                        index_.folder_url()));
  const std::string sync = "COPY . .\nRUN uv sync --extra more";
  EXPECT_EQ(last_step(plan(sync))["source"].string(), "1 wheel for Python 3.13");
  project_.write(".python-version", "3.14\r\n");
  EXPECT_EQ(last_step(plan(sync))["source"].string(), "1 wheel for Python 3.14");
  project_.write("uv.lock", "[manifest]\nmembers = ['a']\n");
  EXPECT_THAT(last_step(plan(sync))["source"].string(), HasSubstr("no project at its root"));
}

TEST_F(Installs, PassOverWhatPipWould) {
  index_.add("tool-1-py3-none-any.whl", mib(1));
  index_.add("tool-2-py3-none-any.whl", mib(2), {}, "data-yanked");
  index_.add("tool-3-py3-none-any.whl", mib(4), {}, "data-requires-python=\"&gt;=3.12\"");
  index_.add("tool-4rc1-py3-none-any.whl", mib(8));
  EXPECT_EQ(size_of("RUN pip install tool"), 1);
  EXPECT_EQ(size_of("RUN pip install tool==2"), 2);
  EXPECT_EQ(size_of("RUN pip3.12 install tool"), 4);
  EXPECT_EQ(size_of("RUN pip install --pre tool"), 8);
}

TEST_F(Installs, ReadRequirementsAsPeopleSaveThem) {
  project_.write("deps/limits.txt", "core-lib<2\ndocs==1\n");
  project_.write("deps/base.txt", "-c limits.txt\ncore_lib \\\n  --hash=sha256:00  # why\n");
  const std::string text = "# all\r\n-r deps/base.txt\r\n\r\nDocs ; python_version >= '3.8'\r\napp; os_name == 'nt'";
  std::string utf16 = "\xff\xfe";
  for (const char c : text) utf16 += {c, '\0'};
  for (const std::string& saved : {text, "\xef\xbb\xbf" + text, utf16}) {
    project_.write("requirements.txt", saved);
    EXPECT_EQ(size_of("COPY . .\nRUN pip install -r requirements.txt"), 10);
  }
  EXPECT_EQ(size_of("COPY deps/*.txt /tmp/\nRUN cd /tmp && pip install --requirement=base.txt"), 2);
  EXPECT_EQ(size_of("COPY deps/limits.txt /c\nENV PIP_CONSTRAINT=/c\nRUN pip install core-lib"), 2);
  EXPECT_EQ(size_of("RUN --mount=type=bind,source=deps,target=/d uv pip sync /d/base.txt"), 2);
}

TEST_F(Installs, ReadProjectsAndLockFiles) {
  project_.write("pyproject.toml",
                 "[project]\nname = 'own'\ndependencies = ['app']\n[project.optional-dependencies]\nmore = ['docs']\n"
                 "[dependency-groups]\ndev = ['docs']\n");
  EXPECT_EQ(size_of("COPY . .\nRUN pip install ."), 3);
  EXPECT_EQ(size_of("COPY . .\nRUN pip install -e '.[more]'"), 11);
  EXPECT_EQ(size_of("COPY . .\nRUN uv sync"), 11);
  project_.write("uv.lock", fmt::format(R"([[package]]
name = "own"
source = {{ editable = "." }}
dependencies = [{{ name = "core-lib" }}, {{ name = "docs", marker = "sys_platform == 'darwin'" }}]
[package.dev-dependencies]
dev = [{{ name = "docs" }}]
[[package]]
name = "core-lib"
version = "2.0"
wheels = [{{ url = "{0}core_lib-2.0-cp311-cp311-win32.whl" }}, {{ url = "{0}core_lib-2.0-cp311-cp311-manylinux_2_28_x86_64.whl" }}]
[[package]]
name = "docs"
wheels = [{{ url = "{0}docs-1-py3-none-any.whl" }}]
)",
                                        index_.folder_url()));
  EXPECT_EQ(size_of("COPY . .\nRUN uv sync --frozen --no-dev"), 4);
  EXPECT_EQ(size_of("COPY . .\nRUN uv sync --locked"), 12);
}

TEST_F(Installs, ComeFromFoldersOfWheels) {
  project_.write("wheels/local-1-py3-none-any.whl", make_wheel("local-1-py3-none-any.whl", mib(2), {"other"}));
  project_.write("wheels/other-1-py3-none-any.whl", make_wheel("other-1-py3-none-any.whl", mib(1)));
  EXPECT_EQ(size_of("COPY wheels /w\nRUN pip install --no-index -f /w local"), 3);
  EXPECT_EQ(size_of("COPY wheels /w\nRUN pip install --no-deps /w/local-1-py3-none-any.whl"), 2);
  EXPECT_THAT(index_.take_requests(), IsEmpty());
  EXPECT_EQ(size_of("RUN pip install --no-index --find-links " + index_.folder_url() + " app"), 3);
}

TEST_F(Installs, CountCachesAndTemporaryFiles) {
  const std::string cached = "pip install --trusted-host 127.0.0.1 docs";
  const std::string mount = "RUN --mount=type=cache,target=/root/.cache ";
  EXPECT_EQ(size_of("RUN " + cached), 16);
  EXPECT_EQ(size_of("RUN " + cached + " --no-cache-dir"), 8);
  EXPECT_EQ(size_of("RUN " + cached + " && rm -rf ~/.cache"), 8);
  EXPECT_EQ(size_of("RUN " + cached + " && rm -rf /root/.cache/pip/*"), 8);
  EXPECT_EQ(size_of(mount + cached), 8);
  EXPECT_EQ(size_of("RUN uv pip install --system docs"), 8);
  EXPECT_EQ(size_of("RUN UV_LINK_MODE=copy uv pip install --system docs"), 16);
  EXPECT_GT(size_of("ENV PYTHONDONTWRITEBYTECODE=\nRUN pip install docs"), 16);
  EXPECT_EQ(size_of("ENV PYTHONDONTWRITEBYTECODE=\nRUN pip install app\nRUN pip install docs"), 8);
  const auto peak = [&](const std::string& line) { return peak_of(plan(line, {"--engine=classic"})); };
  EXPECT_THAT(peak("RUN pip install docs"), DoubleNear(16, 1));
  EXPECT_THAT(peak(mount + cached), DoubleNear(24, 1));
  EXPECT_THAT(peak("RUN uv pip install --system docs"), DoubleNear(8, 1));
  EXPECT_THAT(peak(mount + "uv pip install --system docs"), DoubleNear(16, 1));
}

TEST_F(Installs, AreCopiedByChownAndFromTheirStage) {
  const std::string install = "RUN uv venv /opt/env && . /opt/env/bin/activate && uv pip install docs\n";
  EXPECT_EQ(size_of(install + "RUN useradd app && chown -R app:app /opt/env && chmod -R go-w /opt/env"), 8);
  EXPECT_EQ(size_of(install + "FROM scratch\nCOPY --from=base /opt/env /env\nRUN chmod -R -w /env"), 8);
  EXPECT_THAT(plan(install + "RUN chown -R 1 /opt")["warnings"].strings(), Not(Contains(HasSubstr("chown"))));
  EXPECT_THAT(plan("RUN pip install docs core-lib\nRUN chown -R 1 /usr/local")["warnings"].strings(),
              Contains(AllOf(HasSubstr("line 5: chown -R copies about 12."), HasSubstr("COPY --chown"))));
  EXPECT_EQ(size_of("RUN pip install --target=/lib2 docs && chown -R 1 /lib2"), 8);
}

TEST_F(Installs, WarnOfAPackageWithoutAWheel) {
  index_.add("core_lib-2.0.tar.gz", kib(1));
  const Json both = plan("RUN pip install core-lib", {kBothPlatforms});
  EXPECT_THAT(both["warnings"].strings(),
              testing::ElementsAre(HasSubstr("line 4: core-lib 2.0 has no wheel for Python 3.11 on linux/arm64")));
  EXPECT_EQ(both["builds"].elements().at(1)["peak"]["evidence"].string(), "assumed");
  index_.add("new-1-py3-none-any.whl", mib(1), {}, "data-requires-python=\"&gt;=3.13\"");
  EXPECT_THAT(plan("RUN pip install new")["warnings"].strings(), IsEmpty());
  index_.add("docs-0.5-cp38-cp38-manylinux2014_x86_64.whl", mib(1));
  EXPECT_THAT(plan("RUN pip install docs==0.5")["warnings"].strings(), Contains(HasSubstr("docs 0.5 has no wheel")));
}

TEST_F(Installs, AskNoIndexThatTheStepMightNotUse) {
  FakeIndex other{{}};
  other.add("docs-1-py3-none-any.whl", mib(1));
  project_.write("pip.conf", "[global]\r\nindex-url = " + other.url() + "\r\n");
  project_.write("requirements.txt", "--index-url ${FROM_A_SECRET}\ndocs\n");
  const std::string unset = "ENV PIP_INDEX_URL=\n";
  EXPECT_EQ(size_of("RUN pip install -i " + other.url() + " docs"), 1);
  EXPECT_EQ(size_of(unset + "COPY pip.conf /etc/\nRUN pip install docs"), 1);
  EXPECT_EQ(size_of(unset + "COPY pip.conf /home/app/.config/pip/\nUSER app:app\nRUN pip install docs"), 1);
  EXPECT_EQ(size_of("ENV PIP_INDEX=" + index_.url() + "\nRUN pip install -i " + other.url() + " docs"), 1);
  EXPECT_EQ(size_of("RUN UV_INDEX=" + other.url() + " uv pip install --system docs"), 1);
  EXPECT_EQ(size_of("RUN pip install --index " + other.url() + " docs"), 1);
  EXPECT_EQ(size_of(unset + "RUN pip config set global.index-url " + other.url() + "\nRUN pip install docs"), 1);
  for (const std::string& lines :
       {unset + "RUN --mount=type=secret,id=settings pip install docs",
        unset + "COPY pip.conf /elsewhere/\nRUN pip install docs", unset + "RUN . /env && pip install -i \"$URL\" docs",
        unset + "RUN echo x >/etc/pip.conf\nRUN pip install docs", std::string{"RUN pip install -i $(cat /url) docs"},
        std::string{"COPY . .\nRUN pip install -r requirements.txt"}}) {
    EXPECT_THAT(last_step(plan(lines, {"--offline"}))["source"].string(), HasSubstr("not known which index")) << lines;
  }
  EXPECT_THAT(index_.take_requests(), IsEmpty());
}

TEST_F(Installs, AreRememberedAndNeverAskedOffline) {
  plan("");
  EXPECT_THAT(last_step(plan("RUN pip install app", {"--offline"}))["source"].string(),
              HasSubstr("a guess, as app: --offline"));
  EXPECT_THAT(index_.take_requests(), IsEmpty());
  EXPECT_EQ(size_of("RUN pip install app"), 3);
  EXPECT_LT(index_.bytes_sent(), mib(3).scaled(0.01));
  index_.take_requests();
  EXPECT_EQ(mib_of(last_step(plan("RUN pip install app", {"--offline"}))), 3);
  EXPECT_EQ(size_of("RUN pip install app"), 3);
  EXPECT_THAT(index_.take_requests(), IsEmpty());
}

TEST_F(Installs, KeepAnIndexsPasswordOutOfThePlanAndTheStore) {
  const std::string url = "http://me@corp:hush-hush@" + index_.url().substr(7);
  EXPECT_EQ(size_of("ENV PIP_INDEX_URL=" + url + "\nRUN pip install app"), 3);
  for (const FakeRegistry::Request& request : index_.take_requests()) EXPECT_NE(request.header("authorization"), "");
  EXPECT_THAT(plan("ENV PIP_INDEX_URL=http://me:hush-hush@127.0.0.1:1\nRUN pip install app").dump(),
              AllOf(HasSubstr("no answer from"), Not(HasSubstr("hush-hush"))));
  EXPECT_THAT(plan("ENV PIP_INDEX_URL=http://127.0.0.1:1/hush-hush\nRUN pip install app").dump(),
              Not(HasSubstr("hush-hush")));
  EXPECT_THAT(plan("ADD http://127.0.0.1:1/f?private_token=hush-hush /f").dump(), Not(HasSubstr("hush-hush")));
  EXPECT_THAT(plan("RUN pip install -i " + url + " docs").dump(), Not(HasSubstr("hush-hush")));
  EXPECT_EQ(read_file(project_.headroom().state() / "plans.db").value().find("hush-hush"), std::string::npos);
}

class InstallsFromEachKindOfIndex : public Installs, public testing::WithParamInterface<FakeIndex::Options> {
 protected:
  InstallsFromEachKindOfIndex() : Installs{GetParam()} {}
};

TEST_P(InstallsFromEachKindOfIndex, HaveTheSameSize) { EXPECT_EQ(size_of("RUN pip install app[docs]"), 11); }

INSTANTIATE_TEST_SUITE_P(, InstallsFromEachKindOfIndex,
                         testing::Values(FakeIndex::Options{.json = true, .metadata_files = true},
                                         FakeIndex::Options{.metadata_files = true},
                                         FakeIndex::Options{.ranges = false}));

FakeIndex::Options answering(const std::string& part, const HttpResponse& response, Duration delay = {}) {
  return {.hook = [=](const FakeRegistry::Request& request) {
    if (request.target.find(part) == std::string::npos) return std::optional<HttpResponse>{};
    std::this_thread::sleep_for(delay);
    return std::optional{response};
  }};
}

class InstallsFromABrokenIndex : public InstallsFromEachKindOfIndex {};

TEST_P(InstallsFromABrokenIndex, AreALabelledGuess) {
  const Json step = last_step(plan("RUN pip install app"));
  EXPECT_EQ(step["size"]["evidence"].string(), "assumed");
  EXPECT_THAT(step["source"].string(), HasSubstr("a guess, as app: "));
}

INSTANTIATE_TEST_SUITE_P(, InstallsFromABrokenIndex,
                         testing::Values(answering("simple", {503}), answering("simple", {200, {}, "<h1>Log in</h1>"}),
                                         answering("simple", {200, {}, "{\"files\": 3"}),
                                         answering("simple", {302, {{"Location", "file:///etc/passwd"}}}),
                                         answering("simple", {302, {{"Location", "/simple/app/"}}}),
                                         answering("files", {200, {}, "no zip"}),
                                         answering("files", {206, {}, "PK\5\6"}),
                                         answering("simple", {404}, std::chrono::seconds{6})));

}  // namespace
}  // namespace headroom::test
