# What to extract from each Deployment.
apiVersion: kollect.dev/v1alpha1
kind: KollectProfile
metadata: {name: workloads}
spec:
  targetGVK: {group: apps, version: v1, kind: Deployment}
  attributes:
    - {name: image, type: string, path: "$.spec.template.spec.containers[0].image"}
    - {name: replicas, type: int, path: $.spec.replicas}
---
# Which Deployments to watch.
apiVersion: kollect.dev/v1alpha1
kind: KollectTarget
metadata: {name: shop}
spec:
  profileRef: workloads
  includedNamespaces: [shop]
---
# Where the rows go: a table, and a file in a Git repository.
apiVersion: kollect.dev/v1alpha1
kind: KollectDatabaseSink
metadata: {name: postgres}
spec:
  type: postgres
  postgres: {databaseRef: {name: postgres}, table: inventory}
---
apiVersion: kollect.dev/v1alpha1
kind: KollectSnapshotSink
metadata: {name: git}
spec:
  type: git
  endpoint: file://REPOSITORY
  batchWindow: 200ms
---
# Sends the rows of this namespace's targets to both.
apiVersion: kollect.dev/v1alpha1
kind: KollectInventory
metadata: {name: platform}
spec:
  databaseSinkRefs: [postgres]
  snapshotSinkRefs: [git]
