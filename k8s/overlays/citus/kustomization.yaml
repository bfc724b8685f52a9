# Generated from k8s/chart by `make manifests`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: backstory
resources:
- ../../base
patches:
- path: memory-deployment.yaml
  target:
    kind: Deployment
    name: backstory-memory
- path: memory-horizontalpodautoscaler.yaml
  target:
    kind: HorizontalPodAutoscaler
    name: backstory-memory
