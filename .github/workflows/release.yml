# Publishes a release for each tag like v1.2.3, which must be the version in CMakeLists.txt.
name: release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: write
  packages: write

jobs:
  release:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Build the packages on Debian 12
        run: |
          export HEADROOM_IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}
          docker run --rm --env HEADROOM_IMAGE --volume "$PWD:/headroom" debian:12 /headroom/scripts/release "$GITHUB_REF_NAME"
      - name: Try the tarball in a root that holds nothing else
        run: |
          sudo apt-get -qq update
          sudo apt-get -qq install --yes --no-install-recommends dnsmasq-base skopeo zstd
          sudo unshare --net --mount tests/install/bare dist/*-linux-amd64.tar.gz "$RUNNER_TEMP/bare"
      - name: Push the image and the chart
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          version=${GITHUB_REF_NAME#v}
          skopeo login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          skopeo copy --all --preserve-digests "oci-archive:dist/headroom-$version-image.tar" "docker://ghcr.io/${GITHUB_REPOSITORY,,}:$version"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm push "dist/headroom-$version-chart.tgz" "oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
      # Only now, as the Action at that tag downloads this release.
      - name: Move the Action's tag
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          newest=$(gh release list --repo "$GITHUB_REPOSITORY" --limit 1000 --json tagName --jq '.[].tagName' |
            grep '^v[01]\.' | sort --version-sort | tail -n 1)
          [ "$newest" = "$GITHUB_REF_NAME" ] || exit 0
          refs=repos/$GITHUB_REPOSITORY/git/refs
          gh api --method PATCH "$refs/tags/v1" --raw-field "sha=$GITHUB_SHA" --field force=true ||
            gh api "$refs" --raw-field ref=refs/tags/v1 --raw-field "sha=$GITHUB_SHA"
