apiVersion: apps/v1
kind: Deployment
metadata: {name: cart, namespace: "{{ .Release.Namespace }}"}
spec:
  replicas: 2
  template:
    spec:
      containers: [{name: app, image: "cart:2"}]
