# A reusable workflow: plans a Dockerfile or a bake file, builds each platform on a native runner, and merges the parts.
# docs/workflow.md describes it.
name: build

on:
  workflow_call:
    inputs:
      context:
        description: The folder to build from. By default it is the repository's top.
        type: string
      file:
        description: The Dockerfile.
        type: string
      tags:
        description: The image's names, with commas or line breaks between them.
        type: string
      bake:
        description: Bake files in place of the three above, one on each line.
        type: string
      target:
        description: The stage to build. With bake, the targets or groups.
        type: string
      platforms:
        description: By default linux/amd64 and linux/arm64, or what the bake files say.
        type: string
      push:
        description: Whether the image is published.
        type: boolean
        default: false
      build-args:
        description: One NAME=VALUE on each line.
        type: string
      labels:
        description: One NAME=VALUE on each line.
        type: string
      options:
        description: Any other flags of headroom plan, with one --FLAG or --FLAG=VALUE on each line.
        type: string
      variables:
        description: The environment of the plan and the builds, as for a bake file's variables. One NAME=VALUE on each line.
        type: string
      need:
        description: The room that each build needs, such as 60GB. By default headroom finds that out.
        type: string
      registry:
        description: The registry to log in to.
        type: string
        default: ghcr.io
      runners:
        description: A pool file in the repository. By default the builds run on GitHub's hosted runners.
        type: string
      runs-on:
        description: The label of the runner that plans.
        type: string
        default: ubuntu-24.04
      release:
        description: The URL or the path of a folder with headroom's release. By default it is that of this workflow's version.
        type: string
    secrets:
      username:
        description: The registry's user. By default it is the account that started the run.
      password:
        description: That user's password or token. For ghcr.io, it is the job's own token by default.
      variables:
        description: More of the builds' environment, for build secrets. One NAME=VALUE on each line.

env:
  HEADROOM_HAS_PASSWORD: ${{ secrets.password != '' }} # A step's `if` cannot read secrets.

defaults:
  run:
    shell: bash

jobs:
  plan:
    runs-on: ${{ inputs.runs-on }}
    outputs:
      has-builds: ${{ steps.plan.outputs.has-builds }}
      has-merges: ${{ steps.plan.outputs.has-merges }}
      matrix: ${{ steps.plan.outputs.matrix }}
      merges: ${{ steps.plan.outputs.merges }}
      call: ${{ steps.plan.outputs.call }}
    steps:
      - &check-out
        uses: actions/checkout@v6
        with:
          persist-credentials: false
      # `uses` takes no expression, and `./` is the caller's repository. So each job checks out the Action from this
      # workflow's own commit, and moves it into .git, apart from the sources. actionlint lacks these two keys of `job`.
      - &fetch-action
        uses: actions/checkout@v6
        with:
          repository: ${{ fromJSON(toJSON(job)).workflow_repository }}
          ref: ${{ fromJSON(toJSON(job)).workflow_sha }}
          path: .headroom-action
          sparse-checkout: |
            action
            examples/pipelines
          persist-credentials: false
      - &place-action
        name: Find headroom's release
        id: headroom
        env:
          REPOSITORY: ${{ fromJSON(toJSON(job)).workflow_repository }}
          RELEASE: ${{ inputs.release }}
        run: |
          rm -rf .git/headroom
          mkdir -p .git
          mv .headroom-action .git/headroom
          version=$(sed -nE 's/^project\(headroom VERSION ([0-9.]+).*/\1/p' .git/headroom/CMakeLists.txt)
          architecture=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
          folder=${RELEASE:-$GITHUB_SERVER_URL/$REPOSITORY/releases/download/v$version}
          echo "release=${folder%/}/headroom-$version-linux-$architecture.tar.gz" >>"$GITHUB_OUTPUT"
      # The job's own token goes to no registry but GitHub's.
      - &log-in
        if: inputs.registry == 'ghcr.io' || env.HEADROOM_HAS_PASSWORD == 'true'
        uses: docker/login-action@v4
        with:
          registry: ${{ inputs.registry }}
          username: ${{ secrets.username || github.actor }}
          password: ${{ secrets.password || github.token }}
      - &install
        uses: ./.git/headroom
        with:
          release: ${{ steps.headroom.outputs.release }}
          need: 1MB
          expand: false
          toolchains: false
          history: false
          budget: /dev/null
      - name: Plan
        id: plan
        env:
          INPUTS: ${{ toJSON(inputs) }}
          CONTEXT: ${{ inputs.context }}
          FILE: ${{ inputs.file }}
          TAGS: ${{ inputs.tags }}
          BAKE: ${{ inputs.bake }}
          TARGET: ${{ inputs.target }}
          PLATFORMS: ${{ inputs.platforms || (!inputs.bake && 'linux/amd64,linux/arm64' || '') }}
          PUSH: ${{ inputs.push && '--push' || '' }}
          BUILD_ARGS: ${{ inputs.build-args }}
          LABELS: ${{ inputs.labels }}
          OPTIONS: ${{ inputs.options }}
          VARIABLES: ${{ inputs.variables }}
          RUNNERS: ${{ inputs.runners || '.git/headroom/examples/pipelines/github-runners.toml' }}
        run: |
          # add PREFIX LINES: one word of the command for each line that is not empty.
          add() { while read -r line; do [[ -z $line ]] || command+=("$1$line"); done <<<"$2"; }
          # A bake file must not take this step's own variables for its TAGS or its PLATFORMS.
          command=(env -u{INPUTS,CONTEXT,FILE,TAGS,BAKE,TARGET,PLATFORMS,PUSH,BUILD_ARGS,LABELS,OPTIONS,VARIABLES,RUNNERS} --)
          while read -r line; do
            [[ -z $line || $line == ?*=* ]] || { echo "::error::Write each line of variables as NAME=VALUE." && exit 2; }
          done <<<"$VARIABLES"
          add "" "$VARIABLES"
          command+=(headroom plan --format=github)
          add --runners= "$RUNNERS"
          add --file= "$FILE"
          add --tag= "${TAGS//,/$'\n'}"
          add --bake= "$BAKE"
          add --target= "${TARGET//,/$'\n'}"
          add --platform= "${PLATFORMS//,/$'\n'}"
          add --build-arg= "$BUILD_ARGS"
          add --label= "$LABELS"
          add "" "$PUSH"
          add "" "$OPTIONS"
          [[ -z $CONTEXT ]] || command+=(-- "$CONTEXT")
          "${command[@]}" >>"$GITHUB_OUTPUT"
          # A run may call this workflow several times, and their artifacts must not mix.
          echo "call=$(sha256sum <<<"$INPUTS" | cut -c -12)" >>"$GITHUB_OUTPUT"

  build:
    needs: plan
    if: needs.plan.outputs.has-builds == 'true' # An empty matrix is an error.
    name: ${{ matrix.id }}
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    steps:
      - *check-out
      - *fetch-action
      - *place-action
      - *log-in
      # It may restart Docker, so it comes before the builder. Where it can plan the build itself, it also learns from
      # the job's earlier runs.
      - uses: ./.git/headroom
        with:
          release: ${{ steps.headroom.outputs.release }}
          need: ${{ inputs.need || ((matrix.use-command || matrix.build-contexts || contains(inputs.options, '--build-arg') || inputs.variables) && matrix.need || '') }}
          context: ${{ matrix.context }}
          file: ${{ matrix.file }}
          target: ${{ matrix.target }}
          platforms: ${{ matrix.platforms }}
          build-args: ${{ inputs.build-args }}
          tags: ${{ inputs.tags }}
          history: ${{ matrix.id }} ${{ matrix.context }} ${{ matrix.file }}
      - if: matrix.emulate != ''
        uses: docker/setup-qemu-action@v4
        with:
          platforms: ${{ matrix.emulate }}
      - uses: docker/setup-buildx-action@v4
      # The runner gives the cache's address and token to actions only. Without them buildx skips type=gha in silence.
      - name: Open the cache to buildx
        uses: actions/github-script@v8
        with:
          script: |
            for (const name of ["RUNTIME_TOKEN", "RESULTS_URL", "CACHE_URL", "CACHE_SERVICE_V2"]) {
              const value = process.env["ACTIONS_" + name];
              if (value) core.exportVariable("ACTIONS_" + name, value);
            }
      - name: Build
        env:
          HEADROOM_COMMAND: ${{ matrix.command }}
          HEADROOM_VARIABLES: ${{ inputs.variables }}
          HEADROOM_SECRETS: ${{ secrets.variables }}
        run: |
          variables=()
          while read -r line; do [[ -z $line ]] || variables+=("$line"); done <<<"$HEADROOM_VARIABLES"
          while read -r line; do
            [[ -n $line ]] || continue
            [[ $line == ?*=* ]] || { echo "::error::Write each line of the secret variables as NAME=VALUE." && exit 2; }
            value=${line#*=}
            [[ -z $value ]] || echo "::add-mask::${value//%/%25}" # GitHub knows only the whole line.
            variables+=("$line")
          done <<<"$HEADROOM_SECRETS"
          ((${#variables[@]} == 0)) || export "${variables[@]}"
          sh -c "$HEADROOM_COMMAND"
      - if: matrix.digest-file != ''
        uses: actions/upload-artifact@v7
        with:
          name: ${{ needs.plan.outputs.call }}-${{ matrix.digest-name }}
          path: ${{ matrix.digest-file }}
          if-no-files-found: error
          overwrite: true
          retention-days: 7

  merge:
    needs: [plan, build]
    if: needs.plan.outputs.has-merges == 'true'
    name: merge ${{ matrix.id }}
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.merges) }}
    steps:
      - *fetch-action
      - *place-action
      - *log-in
      - *install
      - uses: actions/download-artifact@v8
        with:
          pattern: ${{ needs.plan.outputs.call }}-${{ matrix.digest-pattern }}
          path: digests
          merge-multiple: true
      - name: Merge
        env:
          COMMAND: ${{ matrix.command }}
        run: sh -c "$COMMAND" | sed 's/^/    /' | tee -a "$GITHUB_STEP_SUMMARY"
