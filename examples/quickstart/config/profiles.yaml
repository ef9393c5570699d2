# What to extract from each kind.
apiVersion: kollect.dev/v1alpha1
kind: KollectProfile
metadata:
  name: workloads
spec:
  targetGVK: {group: apps, version: v1, kind: Deployment}
  attributes:
    - name: team
      path: "cel:namespaceObject.metadata.labels.?team.orValue('unowned')"
      type: string
    - name: replicas
      path: $.spec.replicas
      type: int
    - name: images
      path: $.spec.template.spec.containers[*].image
      type: list
---
apiVersion: kollect.dev/v1alpha1
kind: KollectProfile
metadata:
  name: ingresses
spec:
  targetGVK: {group: networking.k8s.io, version: v1, kind: Ingress}
  attributes:
    - name: tls
      path: "cel:has(object.spec.tls)"
      type: bool
    - name: hosts
      path: $.spec.rules[*].host
      type: list
