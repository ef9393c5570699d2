# Where to export. Relative paths start at the working directory.
apiVersion: kollect.dev/v1alpha1
kind: KollectInventory
metadata:
  name: platform
spec:
  cluster: prod-eu
  snapshotSinkRefs: [git]
  databaseSinkRefs: [sqlite]
---
apiVersion: kollect.dev/v1alpha1
kind: KollectSnapshotSink
metadata:
  name: git
spec:
  type: git
  endpoint: file:out/inventory.git
  pathTemplate: "{cluster}/{namespace}/{name}{extension}"
  serialization: {format: yaml}
---
apiVersion: kollect.dev/v1alpha1
kind: KollectDatabaseSink
metadata:
  name: sqlite
spec:
  type: sqlite
  sqlite: {path: out/inventory.db}
  history: {enabled: true}
  views: true
