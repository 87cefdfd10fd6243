#include "store/cache/reachability.h"

#include <fmt/core.h>

#include "base/folder.h"
#include "oci/reference.h"

namespace headroom::cache {
namespace {

/// Runs `read`, and notes damage in the graph instead of throwing it.
template <typename Read>
void noting_damage(Graph& graph, Read read) {
  try {
    read();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::corrupt) throw;
    graph.problem = error.describe();
  }
}

void read_links(Graph& graph, const Graces& graces) {
  const TimePoint now = wall_time();
  for (const Link link : {Link::blob, Link::manifest, Link::untagged}) {
    const Duration grace = link == Link::untagged ? graces.untagged : graces.use;
    visit_digests(graph.repository.link_folder(link), [&](const Digest& digest, const struct stat& status) {
      if (link != Link::untagged) graph.linked.insert(digest);
      if (now - modified_at(status) < grace) graph.graced.push_back(digest);
    });
  }
}

}  // namespace

Graph read_graph(Cache::Parts& parts, const Repository& repository) {
  Graph graph{.repository = repository};
  for (const std::string& name : repository.tags()) {
    if (!is_tag(name) && !Digest::parse(name)) continue;
    Tag& tag = graph.tags.emplace_back(Tag{.name = name});
    noting_damage(graph, [&] { tag.manifest = repository.resolve(name); });
  }
  read_links(graph, parts.graces);
  for (const Digest& digest : repository.links(Link::manifest)) {
    noting_damage(graph, [&] {
      const std::shared_ptr<const Outline> outline = parts.blobs.outline(digest);
      graph.references[digest] = outline->references;
      if (outline->subject) graph.referrers[*outline->subject].push_back(digest);
    });
  }
  return graph;
}

std::set<Digest> Graph::reach(std::vector<Digest> roots) const {
  std::set<Digest> reached;
  while (!roots.empty()) {
    const Digest digest = std::move(roots.back());
    roots.pop_back();
    if (!linked.contains(digest) || !reached.insert(digest).second) continue;
    for (const auto* edges : {&references, &referrers}) {
      const auto next = edges->find(digest);
      if (next != edges->end()) roots.insert(roots.end(), next->second.begin(), next->second.end());
    }
  }
  return reached;
}

std::vector<Digest> Graph::tagged() const {
  std::vector<Digest> manifests;
  for (const Tag& tag : tags) {
    if (tag.manifest) manifests.push_back(*tag.manifest);
  }
  return manifests;
}

std::string Graph::name_of(const Tag& tag) const {
  return fmt::format("{}{}{}", repository.name(), is_tag(tag.name) ? ':' : '@', tag.name);
}

std::vector<Graph> read_graphs(Cache::Parts& parts) {
  std::vector<Graph> graphs;
  for (const Repository& repository : Repository::all(parts.root)) graphs.push_back(read_graph(parts, repository));
  return graphs;
}

}  // namespace headroom::cache
