---
apiVersion: kollect.dev/v1alpha1
kind: KollectDatabaseSink
metadata: {name: sqlite}
spec:
  type: sqlite
  sqlite: {path: inventory.db}
  history: {enabled: true}
  views: true
---
apiVersion: kollect.dev/v1alpha1
kind: KollectInventory
metadata: {name: all}
spec:
  cluster: east
  databaseSinkRefs: [sqlite]
