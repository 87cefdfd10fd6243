# Copy to .github/workflows/. On a hosted runner there is no agent, so the hooks run as steps: the first makes room and
# samples the job, the second reports and adds the build to a history that `headroom plan --history` can use.
# The Action in docs/hosted.md does more in one step.
name: image

on: push

jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      # Put headroom into /usr/local/bin here.
      - uses: docker/setup-buildx-action@v4
      - uses: actions/cache@v5
        with:
          path: ${{ runner.temp }}/history.json
          key: headroom-history-${{ github.run_id }}
          restore-keys: headroom-history-
      - run: sudo --preserve-env headroom hook job-started --need 10GB
      - uses: docker/build-push-action@v7
        with:
          context: .
          platforms: linux/amd64
          tags: example.com/team/app:${{ github.sha }}
          load: true
      - run: >
          sudo --preserve-env headroom hook job-completed --history "$RUNNER_TEMP/history.json"
          --platform linux/amd64 --load .
      - run: sudo --preserve-env headroom report --no-summary --max-peak 12GB
