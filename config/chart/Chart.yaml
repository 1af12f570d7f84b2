apiVersion: v2
name: cagraft
description: CA injection for webhooks and APIServices that never blocks an upgrade
type: application
version: 0.1.0
kubeVersion: ">=1.25.0-0"
annotations:
  # 'make publish' fills this in.
  cagraft.dev/image: ""
