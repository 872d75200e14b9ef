apiVersion: v2
name: ebbtide
description: Kubernetes clusters that cost nothing while idle
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: '>=1.30.0-0'
annotations:
  licenses: Apache-2.0
