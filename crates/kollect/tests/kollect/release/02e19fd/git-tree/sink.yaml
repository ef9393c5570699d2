---
apiVersion: kollect.dev/v1alpha1
kind: KollectSnapshotSink
metadata: {name: git}
spec:
  type: git
  endpoint: file:inventory.git
  layout: {mode: split}
---
apiVersion: kollect.dev/v1alpha1
kind: KollectInventory
metadata: {name: all}
spec:
  cluster: east
  snapshotSinkRefs: [git]
