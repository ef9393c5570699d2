---
apiVersion: kollect.dev/v1alpha1
kind: KollectEventSink
metadata: {name: nats}
spec:
  type: nats
  mode: Changes
  nats: {url: 'nats://$ADDRESS', stream: rows, subject: rows}
---
apiVersion: kollect.dev/v1alpha1
kind: KollectInventory
metadata: {name: all}
spec:
  cluster: east
  eventSinkRefs: [nats]
