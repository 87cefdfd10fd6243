apiVersion: v2
name: headroom
description: Keeps the nodes that run CI jobs from running out of disk
# scripts/package-kubernetes puts the program's version into both.
version: 0.0.0
appVersion: 0.0.0
kubeVersion: ">=1.30.0-0"
