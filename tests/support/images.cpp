#include "tests/support/images.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>
#include <isa-l/igzip_lib.h>

#include "base/error.h"
#include "base/http.h"
#include "oci/layout.h"
#include "oci/reference.h"
#include "tests/support/scratch.h"

namespace headroom::test {
namespace {

la_ssize_t append_to(archive* /*writer*/, void* target, const void* data, std::size_t size) {
  static_cast<std::string*>(target)->append(static_cast<const char*>(data), size);
  return static_cast<la_ssize_t>(size);
}

void write_entry(archive* writer, const File& file) {
  const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry{archive_entry_new(), archive_entry_free};
  const bool folder = file.path.ends_with('/');
  archive_entry_set_pathname(entry.get(), file.path.c_str());
  archive_entry_set_filetype(entry.get(), folder ? AE_IFDIR : file.link_to.empty() ? AE_IFREG : AE_IFLNK);
  archive_entry_set_perm(entry.get(), folder ? file.mode | 0111 : file.mode);
  archive_entry_set_size(entry.get(), static_cast<la_int64_t>(file.content.size()));
  if (!file.link_to.empty()) archive_entry_set_symlink(entry.get(), file.link_to.c_str());
  if (archive_write_header(writer, entry.get()) < ARCHIVE_WARN ||
      archive_write_data(writer, file.content.data(), file.content.size()) < 0) {
    throw Error{ErrorKind::failed, fmt::format("cannot archive {}: {}", file.path, archive_error_string(writer))};
  }
}

std::string compress(std::string_view data, bool whole_member) {
  std::string packed(data.size() + data.size() / 1000 + 1024, '\0');
  std::vector<std::uint8_t> tables(ISAL_DEF_LVL1_DEFAULT);
  const auto stream = std::make_unique<isal_zstream>();
  isal_deflate_stateless_init(stream.get());
  stream->level = 1;
  stream->level_buf = tables.data();
  stream->level_buf_size = static_cast<std::uint32_t>(tables.size());
  stream->gzip_flag = whole_member ? IGZIP_GZIP : IGZIP_DEFLATE;
  stream->flush = whole_member ? NO_FLUSH : FULL_FLUSH;
  stream->end_of_stream = whole_member ? 1 : 0;
  stream->next_in = reinterpret_cast<std::uint8_t*>(const_cast<char*>(data.data()));
  stream->avail_in = static_cast<std::uint32_t>(data.size());
  stream->next_out = reinterpret_cast<std::uint8_t*>(packed.data());
  stream->avail_out = static_cast<std::uint32_t>(packed.size());
  if (isal_deflate_stateless(stream.get()) != COMP_OK) throw Error{ErrorKind::failed, "cannot compress a layer"};
  packed.resize(stream->total_out);
  return packed;
}

Json descriptors_of(const std::vector<Descriptor>& descriptors) {
  return Json::array(descriptors, [](const Descriptor& descriptor) { return descriptor.to_json(); });
}

std::string index_text(const std::vector<Descriptor>& entries) {
  return Json::object(
             {{"schemaVersion", 2}, {"mediaType", media_type::kOciIndex}, {"manifests", descriptors_of(entries)}})
      .dump();
}

HttpResponse expect_ok(const HttpRequest& request) {
  HttpResponse response = send(request);
  if (response.ok()) return response;
  throw Error{ErrorKind::failed,
              fmt::format("{} {} gave {}: {}", request.method, request.url, response.status, response.body)};
}

void put_content(const std::string& url, const std::string& type, const Blob& blob) {
  expect_ok({.method = "PUT",
             .url = url,
             .headers = {{"Content-Type", type}},
             .body = *blob.content,
             .timeout = std::chrono::minutes{5}});
}

}  // namespace

std::string make_tar(const std::vector<File>& files) {
  std::string tar;
  std::size_t size = 1024;
  for (const File& file : files) size += file.content.size() + 1024;
  tar.reserve(size);
  const std::unique_ptr<archive, decltype(&archive_write_free)> writer{archive_write_new(), archive_write_free};
  archive_write_set_format_pax_restricted(writer.get());
  archive_write_set_bytes_per_block(writer.get(), 0);
  archive_write_open(writer.get(), &tar, nullptr, append_to, nullptr);
  for (const File& file : files) write_entry(writer.get(), file);
  archive_write_close(writer.get());
  return tar;
}

std::string gzip(std::string_view data) { return compress(data, true); }
std::string deflate_blocks(std::string_view data) { return compress(data, false); }

Blob make_blob(std::string_view media_type, std::string content) {
  Descriptor descriptor = Descriptor::of(media_type, content);
  return {std::move(descriptor), std::make_shared<const std::string>(std::move(content))};
}

TestLayer make_layer(const std::vector<File>& files) {
  const std::string tar = make_tar(files);
  return {make_blob(media_type::kOciGzip, gzip(tar)), Digest::of(tar), {tar.size()}};
}

TestLayer noise_layer(Bytes size, std::uint64_t seed) {
  std::vector<File> files;
  files.push_back({fmt::format("noise-{}", seed), noise(size, seed)});
  return make_layer(files);
}

Image make_image(const std::vector<TestLayer>& layers, const Platform& platform, const Json& settings) {
  const Json diff_ids = Json::array(layers, [](const TestLayer& layer) { return layer.diff_id.string(); });
  const Json history = Json::array(layers, [](const TestLayer& layer) {
    return Json::object({{"created_by", layer.created_by}});
  });
  Json::Members members{{"architecture", platform.architecture},
                        {"os", platform.os},
                        {"config", settings},
                        {"rootfs", Json::object({{"type", "layers"}, {"diff_ids", diff_ids}})},
                        {"history", history}};
  if (!platform.variant.empty()) members.emplace_back("variant", platform.variant);
  const Blob config = make_blob(media_type::kOciConfig, Json::object(members).dump());

  std::vector<Blob> blobs{config};
  std::vector<Descriptor> listed;
  for (const TestLayer& layer : layers) {
    blobs.push_back(layer.blob);
    listed.push_back(layer.blob.descriptor);
  }
  const Json manifest = Json::object({{"schemaVersion", 2},
                                      {"mediaType", media_type::kOciManifest},
                                      {"config", config.descriptor.to_json()},
                                      {"layers", descriptors_of(listed)}});
  blobs.push_back(make_blob(media_type::kOciManifest, manifest.dump()));
  Image image{blobs.back().descriptor, blobs};
  image.descriptor.platform = platform;
  return image;
}

Image make_index(const std::vector<Image>& images) {
  std::vector<Blob> blobs;
  std::vector<Descriptor> entries;
  for (const Image& image : images) {
    blobs.insert(blobs.end(), image.blobs.begin(), image.blobs.end());
    entries.push_back(image.descriptor);
  }
  blobs.push_back(make_blob(media_type::kOciIndex, index_text(entries)));
  return {blobs.back().descriptor, blobs};
}

void write_layout(const Path& folder, const Image& image, const std::string& tag) {
  for (const Blob& blob : image.blobs) {
    const Path file = folder / blob.descriptor.digest.blob_path();
    if (!exists(file)) put(file, *blob.content);
  }
  std::vector<Descriptor> entries;
  if (exists(folder / "index.json")) entries = Layout::open(folder).index().manifests;
  std::erase_if(entries, [&](const Descriptor& entry) { return entry.annotation(kTagAnnotation) == tag; });
  entries.push_back(image.descriptor);
  entries.back().annotations[std::string{kTagAnnotation}] = tag;
  put(folder / "oci-layout", R"({"imageLayoutVersion":"1.0.0"})");
  put(folder / "index.json", index_text(entries));
}

std::string push(const Image& image, const std::string& reference) {
  const Reference target = Reference::parse(reference);
  if (!target.registry.starts_with("127.0.0.1:") && !target.registry.starts_with("localhost:")) {
    throw Error{ErrorKind::usage, fmt::format("tests push to loopback registries only, not to {}", target.registry)};
  }
  const std::string origin = "http://" + target.registry;
  const std::string base = fmt::format("{}/v2/{}", origin, target.repository);
  for (const Blob& blob : image.blobs) {
    const std::string& digest = blob.descriptor.digest.string();
    if (blob.descriptor.is_manifest()) {
      const std::string version = &blob == &image.blobs.back() ? target.version() : digest;
      put_content(fmt::format("{}/manifests/{}", base, version), blob.descriptor.media_type, blob);
    } else if (!send({.method = "HEAD", .url = fmt::format("{}/blobs/{}", base, digest)}).ok()) {
      const std::string place = expect_ok({.method = "POST", .url = base + "/blobs/uploads/"}).header("location");
      put_content(fmt::format("{}{}{}digest={}", place.starts_with('/') ? origin : "", place,
                              place.find('?') == std::string::npos ? '?' : '&', digest),
                  "application/octet-stream", blob);
    }
  }
  return reference;
}

}  // namespace headroom::test
