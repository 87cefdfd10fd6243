name: headroom
description: Make room for a job on its runner, keep it from filling the disk, and report what it took.
branding:
  icon: hard-drive
  color: green

inputs:
  need:
    description: The room that the job needs, such as 60GB. By default it comes from the plan of the build, or from the job's earlier runs.
  context:
    description: The folder of a build to plan. It must be checked out.
  file:
    description: That build's Dockerfile.
  platforms:
    description: Its platforms, with commas or line breaks between them.
  build-args:
    description: Its build arguments, with one NAME=VALUE on each line.
  target:
    description: Its stage.
  tags:
    description: Its tags. The image that has the first one now shows how large the steps are.
  expand:
    description: Whether Docker's data may move to a compressed filesystem over all disks. `auto` allows it on a hosted runner only.
    default: auto
  toolchains:
    description: Whether preinstalled toolchains may be deleted. `auto` allows it on a hosted runner only.
    default: auto
  keep:
    description: The toolchains that stay, such as `dotnet, java`.
  budget:
    description: A file of budgets. By default it is the repository's .headroom.toml, if there is one.
  history:
    description: Tells this job's history from those of the others of its matrix. `false` keeps none.
    default: ${{ toJSON(matrix) }}
  release:
    description: The URL or the path of headroom's tarball. By default it is the release of this action's own version.
  sha256:
    description: The checksum of that tarball. By default it comes from the file SHA256SUMS beside it.
  job-status:
    description: Leave this as it is. It tells the post step whether the job came to its end.
    default: ${{ job.status }}

outputs:
  need:
    description: The bytes for which room was made. Empty if that was not known.
  available:
    description: The bytes that the job has, not counting compression.
  means:
    description: How the room was made. It is `toolchains`, `expand`, `toolchains,expand` or empty.

runs:
  using: node24
  main: action/main.js
  post: action/post.js
