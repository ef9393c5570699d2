apiVersion: kollect.dev/v1alpha1
kind: KollectProfile
metadata: {name: apps, namespace: platform}
spec:
  targetGVK: {group: apps, version: v1, kind: Deployment}
  attributes:
    - {name: image, path: "$.spec.template.spec.containers[0].image"}
    - {name: replicas, path: $.spec.replicas, type: int}
---
apiVersion: kollect.dev/v1alpha1
kind: KollectTarget
metadata: {name: apps, namespace: platform}
spec: {profileRef: apps}
---
apiVersion: kollect.dev/v1alpha1
kind: KollectTarget
metadata: {name: databases, namespace: platform}
spec:
  profileRef: apps
  labelSelector: {matchLabels: {tier: db}}
