# Every Deployment's images, in Postgres and in Git. Put your own values in the Secrets and the
# endpoint, then: kubectl apply -f inventory.yaml
apiVersion: kollect.dev/v1alpha1
kind: KollectProfile
metadata:
  name: deployments
spec:
  targetGVK: {group: apps, version: v1, kind: Deployment}
  attributes:
    - {name: images, path: "$.spec.template.spec.containers[*].image", type: list}
    - {name: replicas, path: $.spec.replicas, type: int}
---
apiVersion: kollect.dev/v1alpha1
kind: KollectTarget
metadata:
  name: deployments
spec:
  profileRef: deployments
---
apiVersion: v1
kind: Secret
metadata:
  name: postgres
stringData:
  dsn: postgres://kollect:CHANGE-ME@postgres.example.com/inventory?sslmode=verify-full
---
apiVersion: kollect.dev/v1alpha1
kind: KollectDatabaseSink
metadata:
  name: postgres
spec:
  type: postgres
  postgres:
    databaseRef: {name: postgres}
    table: inventory_items
  history: {enabled: true}
  views: true
---
apiVersion: v1
kind: Secret
metadata:
  name: git
stringData:
  token: CHANGE-ME
---
apiVersion: kollect.dev/v1alpha1
kind: KollectSnapshotSink
metadata:
  name: git
spec:
  type: git
  endpoint: https://git.example.com/platform/inventory.git
  secretRef: {name: git}
  pathTemplate: "{cluster}/{namespace}/{name}{extension}"
  serialization: {format: yaml}
---
apiVersion: kollect.dev/v1alpha1
kind: KollectInventory
metadata:
  name: platform
spec:
  cluster: prod-eu
  oversize: Allow
  databaseSinkRefs: [postgres]
  snapshotSinkRefs: [git]
