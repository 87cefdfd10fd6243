// Linked only into the static program. Its libraries would otherwise load modules of the host's, which were built for
// another C library and crash it.

#include <nss.h>
#include <openssl/crypto.h>

#include <initializer_list>

namespace {

[[gnu::constructor]] void use_only_what_is_linked_in() {
  // These two services are part of the C library. os/name_service.h reaches the host's other accounts.
  __nss_configure_lookup("hosts", "files dns");
  for (const char* database : {"passwd", "group", "initgroups", "services"}) __nss_configure_lookup(database, "files");
  // The host's openssl.cnf is for the host's version, and may name providers.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
}

}  // namespace

/// packaging/portable/link puts this in the place of dlopen, and of the C library's own, which loads iconv's modules.
extern "C" void* load_no_module(const char* /*name*/, int /*flags*/) { return nullptr; }
