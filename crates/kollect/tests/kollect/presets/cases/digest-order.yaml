apiVersion: v1
kind: Pod
metadata: {name: cart-0, namespace: shop}
spec:
  containers:
    - {name: web, image: "example.com/cart:1"}
    - {name: cache, image: "example.com/cache:7"}
    - {name: agent, image: "sideloaded:dev"}
status:
  phase: Running
  containerStatuses: # sorted by name, as the kubelet writes them
    - {name: agent, imageID: "sha256:cccccccccccccccccccccccccccccccccccccccccccccccccccccccccccccccc"}
    - {name: cache, imageID: "example.com/cache@sha256:bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"}
    - {name: web, imageID: "example.com/cart@sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"}
---
# One tag, pulled twice, and a Rollout's label.
apiVersion: v1
kind: Pod
metadata:
  name: search-7f6b-k2x9z
  namespace: shop
  labels: {rollouts-pod-template-hash: 7f6b}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: search-7f6b, controller: true}]
spec:
  initContainers: [{name: setup, image: search}]
  containers: [{name: app, image: search}, {name: proxy, image: "envoy:1"}]
  volumes: [{name: app, image: {reference: "index:5"}}]
status:
  initContainerStatuses: [{name: setup, imageID: "search@sha256:11"}]
  containerStatuses: [{name: app, imageID: "search@sha256:22"}, {name: proxy, imageID: "docker://sha256:33"}]
  ephemeralContainerStatuses:
