#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/files.h"
#include "oci/manifest.h"

namespace headroom::test {

/// An entry of a layer. A path that ends in `/` is a folder; the folders above a file need no entry.
struct File {
  std::string path;
  std::string content;
  int mode = 0644;
  std::string link_to;  ///< Makes it a symlink.
};

struct Blob {
  Descriptor descriptor;
  std::shared_ptr<const std::string> content;
};

struct TestLayer {
  Blob blob;
  Digest diff_id;
  Bytes tar_size;
  std::string created_by = "test";  ///< Its line in the image's history.
};

/// A manifest or an index with all that it refers to. Cheap to copy.
struct Image {
  Descriptor descriptor;
  std::vector<Blob> blobs;  ///< Each after what it refers to, so the last is `descriptor`'s own.
};

/// The same bytes for the same files.
std::string make_tar(const std::vector<File>& files);
/// One gzip member, made for speed.
std::string gzip(std::string_view data);
/// Deflate blocks that end on a byte and do not end the stream, so that such runs can be joined.
std::string deflate_blocks(std::string_view data);

Blob make_blob(std::string_view media_type, std::string content);
TestLayer make_layer(const std::vector<File>& files);
/// A layer with one incompressible file, named after the seed.
TestLayer noise_layer(Bytes size, std::uint64_t seed);

/// `settings` is the config's "config" member, such as `{"Cmd": ["/bin/sh"]}`.
Image make_image(const std::vector<TestLayer>& layers, const Platform& platform = Platform::native(),
                 const Json& settings = Json::object({}));
Image make_index(const std::vector<Image>& images);

/// Adds the image to a layout, which is made if need be, in place of what had the tag. Old blobs stay.
void write_layout(const Path& folder, const Image& image, const std::string& tag = "latest");

/// Pushes over plain HTTP, as "127.0.0.1:PORT/NAME:TAG", and returns that reference.
std::string push(const Image& image, const std::string& reference);

}  // namespace headroom::test
