# Generated from k8s/chart by `make manifests`.
- op: replace
  path: /spec/metrics/0/type
  value: Pods
- op: remove
  path: /spec/metrics/0/resource
- op: add
  path: /spec/metrics/0/pods
  value:
    metric:
      name: backstory_inference_running_requests
    target:
      type: AverageValue
      averageValue: '24'
