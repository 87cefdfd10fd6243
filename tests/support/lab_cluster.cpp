#include "tests/support/lab_cluster.h"

#include "base/error.h"
#include "base/http.h"
#include "base/text.h"
#include "tests/support/program.h"

namespace headroom::test {

void LabCluster::apply(const std::string& objects) const {
  const Scratch scratch;
  run({"apply", "--validate=false", "--filename", put(scratch / "objects", objects)});
}

Json LabCluster::ask(const std::string& method, const std::string& path, const Json& body) const {
  const HttpResponse answer =
      send({.method = method,
            .url = "https://10.96.0.1" + path,
            .headers = {{"Content-Type", method == "PATCH" ? "application/merge-patch+json" : "application/json"}},
            .body = body.is_null() ? "" : body.dump(),
            .tls = {read_file(folder() / "ca.crt").value(), folder() / "admin.crt", folder() / "admin.key"},
            .timeout = std::chrono::minutes{2}});
  if (answer.status == 404) return {};
  if (!answer.ok()) throw Error{ErrorKind::failed, join({method, path, answer.body}, " ")};
  return Json::parse(answer.body, "the API server's answer");
}

std::string LabCluster::helm(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), "helm");
  return output_of(aimed_here({.arguments = std::move(arguments), .timeout = std::chrono::minutes{6}}));
}

Invocation LabCluster::on_node(Invocation other) const {
  other.arguments.insert(other.arguments.begin(), {source_folder() / "scripts/lab-cluster", "run", folder()});
  return other;
}

std::vector<Json> LabCluster::audit_log() const {
  std::string text = read_file(folder() / "audit.jsonl").value_or("");
  text.erase(text.rfind('\n') + 1);  // The server may be in the middle of a line.
  std::vector<Json> events;
  for (const std::string_view line : split(text, '\n')) {
    if (!line.empty()) events.push_back(Json::parse(line, "the audit log"));
  }
  return events;
}

std::string LabCluster::source() {
  return "[[source]]\nkind = \"kubernetes\"\nhost = \"unix:///run/containerd/containerd.sock\"\n"
         "root = \"/var/lib/kubelet\"\n";
}

}  // namespace headroom::test
