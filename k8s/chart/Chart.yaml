apiVersion: v2
name: backstory
description: A self-hosted memory server for LLM agents
type: application
version: 0.3.0
appVersion: 0.3.0
# For a pod's `sleep` before it stops.
kubeVersion: ">=1.30.0-0"
