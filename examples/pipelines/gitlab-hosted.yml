# For GitLab.com's hosted runners. Copy to .gitlab-ci.yml, with gitlab-defaults.yml beside it, and set HEADROOM_RELEASE.
include:
  - local: gitlab-defaults.yml

stages: [plan, build]

variables:
  HEADROOM_RELEASE: https://github.com/OWNER/headroom/releases/latest/download

plan:
  stage: plan
  image: docker:29-cli
  script:
    - if [ "$CI_COMMIT_BRANCH" = "$CI_DEFAULT_BRANCH" ]; then push=--push; fi
    - >
      headroom plan . --platform linux/amd64,linux/arm64 --free 20GB $push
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
