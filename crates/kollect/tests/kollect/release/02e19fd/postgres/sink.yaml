---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {dsn: '$ADDRESS'}
---
apiVersion: kollect.dev/v1alpha1
kind: KollectDatabaseSink
metadata: {name: postgres}
spec:
  type: postgres
  postgres: {databaseRef: {name: login}, table: inventory_items}
  history: {enabled: true}
  views: true
---
apiVersion: kollect.dev/v1alpha1
kind: KollectInventory
metadata: {name: all}
spec:
  cluster: east
  databaseSinkRefs: [postgres]
