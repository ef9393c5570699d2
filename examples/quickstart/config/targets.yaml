# What to watch.
apiVersion: kollect.dev/v1alpha1
kind: KollectTarget
metadata:
  name: workloads
spec:
  profileRef: workloads
  # A rule applies the profile to another kind of the same shape.
  resourceRules:
    - gvk: {group: apps, version: v1, kind: Deployment}
    - gvk: {group: apps, version: v1, kind: StatefulSet}
  excludedNamespaces: [kube-system]
---
apiVersion: kollect.dev/v1alpha1
kind: KollectTarget
metadata:
  name: ingresses
spec:
  profileRef: ingresses
