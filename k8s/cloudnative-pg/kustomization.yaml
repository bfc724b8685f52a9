# Generated from k8s/chart by `make manifests`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: backstory
resources:
- cluster.yaml
