---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {accessKeyID: keeper, secretAccessKey: $KEY}
---
apiVersion: kollect.dev/v1alpha1
kind: KollectSnapshotSink
metadata: {name: parquet}
spec:
  type: s3
  endpoint: $ADDRESS/data/parquet
  secretRef: {name: login}
  serialization: {format: parquet}
---
apiVersion: kollect.dev/v1alpha1
kind: KollectSnapshotSink
metadata: {name: json}
spec:
  type: s3
  endpoint: $ADDRESS/data/json
  secretRef: {name: login}
  serialization: {format: json}
---
apiVersion: kollect.dev/v1alpha1
kind: KollectSnapshotSink
metadata: {name: csv}
spec:
  type: s3
  endpoint: $ADDRESS/data/csv
  secretRef: {name: login}
  serialization: {format: csv}
---
apiVersion: kollect.dev/v1alpha1
kind: KollectInventory
metadata: {name: all}
spec:
  cluster: east
  snapshotSinkRefs: [parquet, json, csv]
