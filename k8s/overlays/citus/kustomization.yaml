# For a Citus cluster that you already run. The Secret backstory-citus holds its coordinator's URL.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: backstory
resources:
  # Or ../gpu, or ../upstream.
  - ../cpu
patches:
  - path: memory.yaml
