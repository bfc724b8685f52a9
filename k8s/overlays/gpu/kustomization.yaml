# Generated from k8s/chart by `make manifests`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: backstory
resources:
- ../../base
patches:
- path: inference-horizontalpodautoscaler.yaml
  target:
    kind: HorizontalPodAutoscaler
    name: backstory-inference
- path: inference-statefulset.yaml
  target:
    kind: StatefulSet
    name: backstory-inference
