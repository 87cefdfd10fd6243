# Copy to .github/workflows/. The runners that plan and merge need headroom on their PATH.
# docs/workflow.md has a reusable workflow that does the same.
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
      - uses: actions/checkout@v6
      - uses: docker/login-action@v4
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
      - uses: actions/checkout@v6
      - uses: docker/setup-qemu-action@v4
        if: matrix.emulate != ''
        with:
          platforms: ${{ matrix.emulate }}
      - uses: docker/setup-buildx-action@v4
      - uses: docker/login-action@v4
        if: env.PUSH == 'true'
        with:
          registry: registry.example.com
          username: ${{ secrets.REGISTRY_USER }}
          password: ${{ secrets.REGISTRY_PASSWORD }}
      - id: build
        if: ${{ !matrix.use-command }}
        uses: docker/build-push-action@v7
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
          no-cache: ${{ matrix.no-cache }}
          pull: ${{ matrix.pull }}
          labels: ${{ matrix.labels }}
          annotations: ${{ matrix.annotations }}
          attests: ${{ matrix.attests }}
          provenance: ${{ matrix.provenance }}
          sbom: ${{ matrix.sbom }}
          secret-envs: ${{ matrix.secret-envs }}
          secret-files: ${{ matrix.secret-files }}
          ssh: ${{ matrix.ssh }}
          network: ${{ matrix.network }}
          no-cache-filters: ${{ matrix.no-cache-filters }}
          add-hosts: ${{ matrix.add-hosts }}
          allow: ${{ matrix.allow }}
      - if: ${{ !matrix.use-command && matrix.digest-file != '' }}
        env:
          DIGEST: ${{ steps.build.outputs.digest }}
          FILE: ${{ matrix.digest-file }}
        run: mkdir -p digests && echo "$DIGEST" >"$FILE"
      # The runner gives the cache's address and token to actions only. Without them buildx skips type=gha in silence.
      - if: matrix.use-command
        uses: actions/github-script@v8
        with:
          script: |
            for (const name of ["RUNTIME_TOKEN", "RESULTS_URL", "CACHE_URL", "CACHE_SERVICE_V2"]) {
              const value = process.env["ACTIONS_" + name];
              if (value) core.exportVariable("ACTIONS_" + name, value);
            }
      - if: matrix.use-command
        env:
          COMMAND: ${{ matrix.command }}
        run: sh -c "$COMMAND"
      - uses: actions/upload-artifact@v7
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
      - uses: actions/download-artifact@v8
        with:
          pattern: ${{ matrix.digest-pattern }}
          path: digests
          merge-multiple: true
      - uses: docker/login-action@v4
        with:
          registry: registry.example.com
          username: ${{ secrets.REGISTRY_USER }}
          password: ${{ secrets.REGISTRY_PASSWORD }}
      - env:
          COMMAND: ${{ matrix.command }}
        run: sh -c "$COMMAND"
