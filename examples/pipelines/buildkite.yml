# Copy to .buildkite/pipeline.yml. The agents need Docker with buildx and a login to the registry, and those that plan
# and merge need headroom on their PATH. The steps that this one uploads build the parts and merge them.
steps:
  - label: plan
    command: |
      if [ "$$BUILDKITE_PULL_REQUEST" = false ]; then push=--push; fi
      headroom plan . --platform linux/amd64,linux/arm64 --runners runners.toml $${push:-} \
        --tag "registry.example.com/team/app:$$BUILDKITE_COMMIT" --tag registry.example.com/team/app:latest \
        --format buildkite >images.yml
      buildkite-agent pipeline upload images.yml
