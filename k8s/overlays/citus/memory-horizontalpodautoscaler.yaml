# Generated from k8s/chart by `make manifests`.
- op: replace
  path: /spec/minReplicas
  value: 3
- op: replace
  path: /spec/maxReplicas
  value: 16
