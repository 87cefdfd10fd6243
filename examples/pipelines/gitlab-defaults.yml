# What every job needs first, in the parent pipeline and in the one that headroom writes.
default:
  before_script:
    - echo "$CI_REGISTRY_PASSWORD" | docker login --username "$CI_REGISTRY_USER" --password-stdin "$CI_REGISTRY"
    # A runner without headroom gets it from the release at HEADROOM_RELEASE, if that is set.
    - |
      if [ -n "${HEADROOM_RELEASE:-}" ] && ! command -v headroom >/dev/null; then
        folder=$(mktemp -d)
        (
          cd "$folder"
          wget -q "$HEADROOM_RELEASE/SHA256SUMS"
          grep -e "-linux-$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/').tar.gz\$" SHA256SUMS >own
          wget -q "$HEADROOM_RELEASE/$(cut -c 67- own)"
          sha256sum -c own
          tar -xzf ./*.tar.gz --strip-components=1
        )
        export PATH="$folder/bin:$PATH"
      fi
