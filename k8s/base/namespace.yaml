# Generated from k8s/chart by `make manifests`.
apiVersion: v1
kind: Namespace
metadata:
  name: backstory
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
