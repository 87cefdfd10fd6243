#include "tests/support/scratch.h"

#include <fcntl.h>
#include <openssl/evp.h>

#include <array>
#include <cstdlib>
#include <cstring>

#include "base/error.h"

namespace headroom::test {

Scratch::Scratch() {
  std::string name = environment("HEADROOM_SCRATCH").value_or("/tmp") + "/hr-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) throw errno_error("create", name);
  path_ = name;
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

Path put(const Path& file, std::string_view content) {
  std::filesystem::create_directories(file.parent_path());
  const Fd opened{::open(file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644)};
  if (!opened) throw errno_error("create", file.native());
  write_all(opened, file.native(), content);
  return file;
}

std::string noise(Bytes size, std::uint64_t seed) {
  // A cipher's key stream, as it is fast also where the tests are built without optimisation.
  std::array<unsigned char, 16> key{};
  std::memcpy(key.data(), &seed, sizeof seed);
  std::string bytes(size.count, '\0');
  auto* data = reinterpret_cast<unsigned char*>(bytes.data());
  EVP_CIPHER_CTX* cipher = EVP_CIPHER_CTX_new();
  EVP_EncryptInit_ex(cipher, EVP_aes_128_ctr(), nullptr, key.data(), key.data());
  int written = 0;
  EVP_EncryptUpdate(cipher, data, &written, data, static_cast<int>(bytes.size()));
  EVP_CIPHER_CTX_free(cipher);
  return bytes;
}

}  // namespace headroom::test
