# Generated from k8s/chart by `make manifests`.
- op: replace
  path: /spec/template/spec/initContainers/0/env/0/valueFrom/secretKeyRef/name
  value: backstory-citus
- op: replace
  path: /spec/template/spec/containers/0/env/1/valueFrom/secretKeyRef/name
  value: backstory-citus
