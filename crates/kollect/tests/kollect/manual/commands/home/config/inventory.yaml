apiVersion: kollect.dev/v1alpha1
kind: KollectInventory
metadata: {name: all, namespace: platform}
spec:
  databaseSinkRefs: [fleet]
  snapshotSinkRefs: [git]
  exportMinInterval: 30s
