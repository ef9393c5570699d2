apiVersion: kollect.dev/v1alpha1
kind: KollectProfile
metadata: {name: apps}
spec:
  targetGVK: {group: apps, version: v1, kind: Deployment}
  attributes:
    - {name: image, type: string, path: '$.spec.template.spec.containers[0].image'}
    - {name: replicas, type: int, path: $.spec.replicas}
    - {name: annotations, type: map, path: $.metadata.annotations}
---
apiVersion: kollect.dev/v1alpha1
kind: KollectTarget
metadata: {name: apps}
spec: {profileRef: apps}
