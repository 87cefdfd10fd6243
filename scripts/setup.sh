# Installs and builds, for the other scripts. All that it prints goes to stderr.
# shellcheck shell=bash

checkout=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
readonly checkout
# shellcheck disable=SC2034 # The lab's scripts use it.
readonly lab_cache=${HEADROOM_LAB_CACHE:-/var/cache/headroom-lab}
readonly portable_cache=${HEADROOM_PORTABLE_CACHE:-${XDG_CACHE_HOME:-${HOME:-/root}/.cache}/headroom/portable}

readonly program_packages=(g++ cmake ninja-build ccache pkgconf libsqlite3-dev libarchive-dev libzstd-dev libisal-dev
  libssl-dev libspdlog-dev libfmt-dev libcurl4-openssl-dev libmicrohttpd-dev nlohmann-json3-dev libtomlplusplus-dev
  libcli11-dev libprotozero-dev libre2-dev)
readonly test_packages=(libgtest-dev libgmock-dev librapidcheck-dev libbenchmark-dev openssl pigz isal libdeflate-tools
  groff-base zsh bsdutils procps strace git)

fail() {
  echo "$0: $*" >&2
  exit 1
}

# Installs those of the named Debian packages that are missing.
install_packages() {
  local package missing=() installed as_root=()
  if ! command -v dpkg-query >/dev/null; then
    echo "$0: this is not Debian, so nothing is installed; it needs the likes of: $*" >&2
    return
  fi
  installed=$(dpkg-query --show --showformat "\${db:Status-Status} \${Package}\n" "$@" 2>/dev/null || true)
  for package; do
    grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || fail "packages are missing; as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get -qq update >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 \
    install --yes --no-install-recommends "${missing[@]}" >&2
}

# configure PRESET FOLDER [OPTION=VALUE...] runs CMake, unless the build folder already has these options.
configure() {
  local preset=$1 folder=$2 option stale=false
  shift 2
  [[ -f $folder/build.ninja ]] || stale=true
  for option; do
    grep -qsxE "${option%%=*}:[A-Z]+=${option#*=}" "$folder/CMakeCache.txt" || stale=true
  done
  if $stale; then cmake -S "$checkout" --preset "$preset" --log-level=WARNING "${@/#/-D}" >&2; fi
}

# configure_for_arm64 [OPTION=VALUE...] does that for a cross build in build-arm64/, and sets up the environment for it.
configure_for_arm64() {
  local root=$portable_cache/arm64/root
  export QEMU_LD_PREFIX=$root PKG_CONFIG_SYSROOT_DIR=$root
  export PKG_CONFIG_LIBDIR=$root/usr/lib/aarch64-linux-gnu/pkgconfig:$root/usr/share/pkgconfig
  cmake -S "$checkout" --preset release -B "$checkout/build-arm64" --log-level=WARNING \
    -DCMAKE_TOOLCHAIN_FILE=packaging/arm64.cmake -DCMAKE_SYSROOT="$root" "${@/#/-D}" >&2
}

project_version() { sed -n 's/^project(headroom VERSION \([0-9.]*\).*/\1/p' "$checkout/CMakeLists.txt"; }

install_for_program() { install_packages "${program_packages[@]}"; }
install_for_tests() { install_packages "${program_packages[@]}" "${test_packages[@]}"; }

# build FOLDER [TARGET...] says nothing if there is nothing to do.
build() {
  local folder=$1
  shift
  cmake --build "$folder" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "${@:-all}" </dev/null |
    sed -u '/Re-checking globbed directories/d; /^ninja: no work to do/d' >&2
}

# The address from which this host's apt takes Debian 12.
debian_mirror() {
  local mirror
  [[ $(apt-get indextargets) ]] || apt-get -qq update >&2
  mirror=$(apt-get indextargets --no-release-info --format "\$(RELEASE) \$(REPO_URI)" |
    awk '$1 == "bookworm" && !seen++ { print $2 }')
  [[ $mirror ]] || fail "apt has no source for bookworm; this needs Debian 12"
  echo "$mirror"
}
