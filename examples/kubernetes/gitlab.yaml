# Values for GitLab's chart gitlab-runner: each job's pod has a Docker that uses its node's cache and mirror.
# Add them to your own values. A job needs no `services`, and builds with `headroom run -- docker buildx build .`
# docs/pods.md explains the parts. They need Kubernetes 1.29, and headroom's chart with cache.enabled.
runners:
  config: |
    [[runners]]
      environment = ["FF_USE_ADVANCED_POD_SPEC_CONFIGURATION=true", "DOCKER_HOST=unix:///run/dind/docker.sock"]
      [runners.kubernetes]
        namespace = "{{ .Release.Namespace }}"
        image = "docker:cli"
        ephemeral_storage_request = "4Gi" # `headroom report` gives your own figure.
        # Every container of the job gets this volume, so that Docker can mount the job's files.
        [[runners.kubernetes.volumes.empty_dir]]
          name = "builds"
          mount_path = "/builds"
        [[runners.kubernetes.pod_spec]]
          name = "headroom"
          patch_type = "strategic"
          patch = '''
            initContainers:
              - name: headroom
                image: ghcr.io/OWNER/headroom:VERSION # The image of headroom's chart.
                command: [cp, /usr/bin/headroom, /headroom/headroom]
                volumeMounts:
                  - {name: headroom, mountPath: /headroom}
              - name: dind
                image: docker:dind
                restartPolicy: Always
                securityContext: {privileged: true}
                env:
                  - {name: HOST_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
                args:
                  - dockerd
                  - --host=unix:///run/dind/docker.sock
                  - --feature=containerd-snapshotter=true # The classic store cannot export a cache.
                  - --registry-mirror=http://$(HOST_IP):5961
                  - --insecure-registry=$(HOST_IP):5961
                startupProbe:
                  exec: {command: [docker, "--host=unix:///run/dind/docker.sock", info]}
                  periodSeconds: 2
                  failureThreshold: 60
                volumeMounts:
                  - {name: dind, mountPath: /run/dind}
                  - {name: builds, mountPath: /builds}
            containers:
              - name: build
                env:
                  - {name: HOST_IP, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
                  - {name: HEADROOM_AGENT, value: "$(HOST_IP):5961"}
                volumeMounts:
                  - {name: dind, mountPath: /run/dind}
                  - {name: headroom, mountPath: /usr/local/bin/headroom, subPath: headroom, readOnly: true}
                  - {name: headroom-token, mountPath: /var/run/secrets/headroom, readOnly: true}
            volumes:
              - {name: dind, emptyDir: {}}
              - {name: headroom, emptyDir: {}}
              - name: headroom-token
                projected:
                  sources:
                    - serviceAccountToken: {audience: headroom, path: token}
          '''
