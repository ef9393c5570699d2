apiVersion: v1
kind: Secret
metadata: {name: fleet, namespace: platform}
stringData:
  dsn: postgres://db.example.com/inventory
---
apiVersion: kollect.dev/v1alpha1
kind: KollectDatabaseSink
metadata: {name: fleet, namespace: platform}
spec:
  type: postgres
  postgres: {databaseRef: {name: fleet}, table: inventory_items}
  history: {enabled: true}
  views: true
---
apiVersion: kollect.dev/v1alpha1
kind: KollectSnapshotSink
metadata: {name: git, namespace: platform}
spec:
  type: git
  endpoint: https://git.example.com/inventory.git
  pathTemplate: "{cluster}/{namespace}/{name}{extension}"
  serialization: {format: yaml}
  batchWindow: 50ms
