---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {uri: '$ADDRESS'}
---
apiVersion: kollect.dev/v1alpha1
kind: KollectDatabaseSink
metadata: {name: mongodb}
spec:
  type: mongodb
  mongodb: {databaseRef: {name: login}, database: release, collection: inventory_items}
---
apiVersion: kollect.dev/v1alpha1
kind: KollectInventory
metadata: {name: all}
spec:
  cluster: east
  databaseSinkRefs: [mongodb]
