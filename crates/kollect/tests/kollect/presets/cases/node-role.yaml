apiVersion: v1
kind: Node
metadata:
  name: node-1
  labels: {kubernetes.io/role: worker}
---
apiVersion: v1
kind: Node
metadata:
  name: node-2
  labels: {kubernetes.io/role: master, node-role.kubernetes.io/master: "", node-role.kubernetes.io/etcd: "true"}
