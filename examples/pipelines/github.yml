# Copy to .github/workflows/. The runners that plan and merge need headroom on their PATH.
name: images

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read
  packages: write

env:
  IMAGE: registry.example.com/team/app
  PUSH: ${{ github.event_name != 'pull_request' }}

jobs:
  plan:
    runs-on: [self-hosted, x64]
    outputs:
      has-builds: ${{ steps.plan.outputs.has-builds }}
      has-merges: ${{ steps.plan.outputs.has-merges }}
      matrix: ${{ steps.plan.outputs.matrix }}
      merges: ${{ steps.plan.outputs.merges }}
    steps:
      - uses: actions/checkout@v4
      - uses: docker/login-action@v3
        if: env.PUSH == 'true'
        with:
          registry: registry.example.com
          username: ${{ secrets.REGISTRY_USER }}
          password: ${{ secrets.REGISTRY_PASSWORD }}
      - id: plan
        run: |
          plan=(headroom plan . --platform 'linux/amd64,linux/arm64' --runners runners.toml
            --tag "$IMAGE:$GITHUB_SHA" --tag "$IMAGE:latest")
          if [ "$PUSH" = true ]; then plan+=(--push); fi
          "${plan[@]}" --format markdown >>"$GITHUB_STEP_SUMMARY" || true
          "${plan[@]}" --format github >>"$GITHUB_OUTPUT"

  build:
    needs: plan
    if: needs.plan.outputs.has-builds == 'true' # An empty matrix is an error.
    name: ${{ matrix.id }}
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    steps:
      - uses: actions/checkout@v4
      - uses: docker/setup-qemu-action@v3
        if: matrix.emulate != ''
        with:
          platforms: ${{ matrix.emulate }}
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        if: env.PUSH == 'true'
        with:
          registry: registry.example.com
          username: ${{ secrets.REGISTRY_USER }}
          password: ${{ secrets.REGISTRY_PASSWORD }}
      - id: build
        uses: docker/build-push-action@v6
        with:
          context: ${{ matrix.context }}
          file: ${{ matrix.file }}
          target: ${{ matrix.target }}
          platforms: ${{ matrix.platforms }}
          build-args: ${{ matrix.build-args }}
          build-contexts: ${{ matrix.build-contexts }}
          tags: ${{ matrix.tags }}
          outputs: ${{ matrix.outputs }}
          cache-from: ${{ matrix.cache-from }}
          cache-to: ${{ matrix.cache-to }}
      - if: matrix.digest-file != ''
        env:
          DIGEST: ${{ steps.build.outputs.digest }}
          FILE: ${{ matrix.digest-file }}
        run: mkdir -p digests && echo "$DIGEST" >"$FILE"
      - uses: actions/upload-artifact@v4
        if: matrix.digest-file != ''
        with:
          name: ${{ matrix.digest-name }}
          path: ${{ matrix.digest-file }}
          if-no-files-found: error
          overwrite: true
          retention-days: 1

  merge:
    needs: [plan, build]
    if: needs.plan.outputs.has-merges == 'true'
    name: merge ${{ matrix.id }}
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.merges) }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          pattern: ${{ matrix.digest-pattern }}
          path: digests
          merge-multiple: true
      - uses: docker/login-action@v3
        with:
          registry: registry.example.com
          username: ${{ secrets.REGISTRY_USER }}
          password: ${{ secrets.REGISTRY_PASSWORD }}
      - env:
          COMMAND: ${{ matrix.command }}
        run: sh -c "$COMMAND"
