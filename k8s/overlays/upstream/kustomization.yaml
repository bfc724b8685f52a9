# Generated from k8s/chart by `make manifests`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: backstory
resources:
- ../../base
- network-policy.yaml
patches:
- path: inference-statefulset.yaml
  target:
    kind: StatefulSet
    name: backstory-inference
