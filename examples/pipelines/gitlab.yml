# Copy to .gitlab-ci.yml, with gitlab-defaults.yml beside it. The runners need Docker with buildx, and those that plan
# and merge need headroom on their PATH.
include:
  - local: gitlab-defaults.yml

stages: [plan, build]

plan:
  stage: plan
  tags: [self-hosted, x64]
  script:
    - if [ "$CI_COMMIT_BRANCH" = "$CI_DEFAULT_BRANCH" ]; then push=--push; fi
    - >
      headroom plan . --platform linux/amd64,linux/arm64 --runners runners.toml $push
      --tag "$CI_REGISTRY_IMAGE:$CI_COMMIT_SHA" --tag "$CI_REGISTRY_IMAGE:latest"
      --format gitlab >images.yml
  artifacts:
    paths: [images.yml]

images:
  stage: build
  trigger:
    strategy: depend
    include:
      - artifact: images.yml
        job: plan
      - local: gitlab-defaults.yml
