# A small shop's cluster, as `kubectl get namespaces,deployments,statefulsets,ingresses -A -o yaml` gives it.
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Namespace
  metadata:
    name: kube-system
    uid: b8a1abcd-1a69-46c7-8da4-f9fc3c6da5d7
    labels:
      kubernetes.io/metadata.name: kube-system
- apiVersion: v1
  kind: Namespace
  metadata:
    name: monitoring
    uid: 1710cf53-27ac-435a-ba97-c643656412a9
    labels:
      kubernetes.io/metadata.name: monitoring
      team: platform
- apiVersion: v1
  kind: Namespace
  metadata:
    name: payments
    uid: 8ca59966-66ce-4b36-8512-bd1311072231
    labels:
      kubernetes.io/metadata.name: payments
      team: payments
- apiVersion: v1
  kind: Namespace
  metadata:
    name: sandbox
    uid: fd724452-ccea-41ff-8a14-876aeaff1a09
    labels:
      kubernetes.io/metadata.name: sandbox
    annotations:
      kollect.dev/namespace-watch: disabled
- apiVersion: v1
  kind: Namespace
  metadata:
    name: shop
    uid: 8534f457-38d0-48ec-8f10-99c6c3e1b258
    labels:
      kubernetes.io/metadata.name: shop
      team: storefront
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: coredns
    namespace: kube-system
    uid: c79d6793-46d4-4c7a-9c39-02b38963dc6e
    generation: 6
    creationTimestamp: "2026-02-14T09:23:00Z"
    labels:
      app.kubernetes.io/name: coredns
  spec:
    replicas: 2
    selector:
      matchLabels: {app: coredns}
    template:
      metadata:
        labels: {app: coredns}
      spec:
        containers:
        - name: coredns
          image: registry.k8s.io/coredns/coredns:v1.12.1
          ports:
          - containerPort: 53
          resources:
            requests: {cpu: 100m, memory: 128Mi}
  status:
    replicas: 2
    readyReplicas: 2
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: grafana
    namespace: monitoring
    uid: d4341aad-0690-4269-ad6f-0b09f165c8ce
    generation: 21
    creationTimestamp: "2026-05-14T09:22:00Z"
    labels:
      app.kubernetes.io/name: grafana
  spec:
    replicas: 1
    selector:
      matchLabels: {app: grafana}
    template:
      metadata:
        labels: {app: grafana}
      spec:
        containers:
        - name: grafana
          image: grafana/grafana:12.1.0
          ports:
          - containerPort: 3000
          resources:
            requests: {cpu: 100m, memory: 128Mi}
        - name: auth
          image: nginx:stable
  status:
    replicas: 1
    readyReplicas: 1
- apiVersion: apps/v1
  kind: StatefulSet
  metadata:
    name: prometheus
    namespace: monitoring
    uid: a0817910-4a25-4466-8f52-53a02a318785
    generation: 28
    creationTimestamp: "2026-06-11T09:48:00Z"
    labels:
      app.kubernetes.io/name: prometheus
  spec:
    replicas: 2
    selector:
      matchLabels: {app: prometheus}
    template:
      metadata:
        labels: {app: prometheus}
      spec:
        containers:
        - name: prometheus
          image: prom/prometheus:v3.5.0
          ports:
          - containerPort: 9090
          resources:
            requests: {cpu: 100m, memory: 128Mi}
  status:
    replicas: 2
    readyReplicas: 2
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: ledger
    namespace: payments
    uid: 81862fc9-634f-406f-abf4-a07c56600224
    generation: 8
    creationTimestamp: "2026-03-13T09:40:00Z"
    labels:
      app.kubernetes.io/name: ledger
  spec:
    replicas: 3
    selector:
      matchLabels: {app: ledger}
    template:
      metadata:
        labels: {app: ledger}
      spec:
        containers:
        - name: ledger
          image: example.com/ledger:4.2.0
          ports:
          - containerPort: 8080
          resources:
            requests: {cpu: 100m, memory: 128Mi}
        - name: reports
          image: nginx:1.26.2
        - name: envoy
          image: envoyproxy/envoy:v1.34.4
          ports:
          - containerPort: 15001
          resources:
            requests: {cpu: 100m, memory: 128Mi}
  status:
    replicas: 3
    readyReplicas: 3
- apiVersion: apps/v1
  kind: StatefulSet
  metadata:
    name: postgres
    namespace: payments
    uid: ef412ed6-f1cf-4992-96df-648647adec26
    generation: 27
    creationTimestamp: "2026-09-14T09:10:00Z"
    labels:
      app.kubernetes.io/name: postgres
  spec:
    replicas: 3
    selector:
      matchLabels: {app: postgres}
    template:
      metadata:
        labels: {app: postgres}
      spec:
        containers:
        - name: postgres
          image: postgres:17.6
          ports:
          - containerPort: 5432
          resources:
            requests: {cpu: 100m, memory: 128Mi}
  status:
    replicas: 3
    readyReplicas: 3
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: experiment
    namespace: sandbox
    uid: b474c7e8-9286-4175-8abc-b06ae8abb93f
    generation: 29
    creationTimestamp: "2026-05-18T09:22:00Z"
    labels:
      app.kubernetes.io/name: experiment
  spec:
    replicas: 1
    selector:
      matchLabels: {app: experiment}
    template:
      metadata:
        labels: {app: experiment}
      spec:
        containers:
        - name: app
          image: example.com/experiment:latest
          ports:
          - containerPort: 8080
          resources:
            requests: {cpu: 100m, memory: 128Mi}
  status:
    replicas: 1
    readyReplicas: 1
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: cart
    namespace: shop
    uid: 49c7b59b-9952-43fd-ac79-a3de69f85e31
    generation: 14
    creationTimestamp: "2026-08-12T09:24:00Z"
    labels:
      app.kubernetes.io/name: cart
  spec:
    replicas: 2
    selector:
      matchLabels: {app: cart}
    template:
      metadata:
        labels: {app: cart}
      spec:
        containers:
        - name: cart
          image: example.com/cart:1.14.2
          ports:
          - containerPort: 8080
          resources:
            requests: {cpu: 100m, memory: 128Mi}
        - name: cache
          image: nginx:1.27.4
  status:
    replicas: 2
    readyReplicas: 2
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: checkout
    namespace: shop
    uid: cc21ce88-d006-4cc5-8278-c2614e1bcb38
    generation: 2
    creationTimestamp: "2026-02-10T09:39:00Z"
    labels:
      app.kubernetes.io/name: checkout
  spec:
    replicas: 4
    selector:
      matchLabels: {app: checkout}
    template:
      metadata:
        labels: {app: checkout}
      spec:
        containers:
        - name: checkout
          image: example.com/checkout:2.7.1
          ports:
          - containerPort: 8080
          resources:
            requests: {cpu: 100m, memory: 128Mi}
        - name: envoy
          image: envoyproxy/envoy:v1.35.1
          ports:
          - containerPort: 15001
          resources:
            requests: {cpu: 100m, memory: 128Mi}
  status:
    replicas: 4
    readyReplicas: 4
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: frontend
    namespace: shop
    uid: 84d4cd1f-47ca-4883-bf5a-52f1a05885ac
    generation: 18
    creationTimestamp: "2026-08-15T09:19:00Z"
    labels:
      app.kubernetes.io/name: frontend
  spec:
    replicas: 6
    selector:
      matchLabels: {app: frontend}
    template:
      metadata:
        labels: {app: frontend}
      spec:
        containers:
        - name: frontend
          image: example.com/frontend:5.0.3
          ports:
          - containerPort: 3000
          resources:
            requests: {cpu: 100m, memory: 128Mi}
        - name: static
          image: nginx:1.25.3-alpine
  status:
    replicas: 6
    readyReplicas: 6
- apiVersion: apps/v1
  kind: StatefulSet
  metadata:
    name: redis
    namespace: shop
    uid: 11021c9e-3211-4ac1-ac7c-c4a4ff4dab10
    generation: 14
    creationTimestamp: "2026-04-17T09:27:00Z"
    labels:
      app.kubernetes.io/name: redis
  spec:
    replicas: 1
    selector:
      matchLabels: {app: redis}
    template:
      metadata:
        labels: {app: redis}
      spec:
        containers:
        - name: redis
          image: redis:8.2.1
          ports:
          - containerPort: 6379
          resources:
            requests: {cpu: 100m, memory: 128Mi}
  status:
    replicas: 1
    readyReplicas: 1
- apiVersion: networking.k8s.io/v1
  kind: Ingress
  metadata:
    name: grafana
    namespace: monitoring
    uid: bf37a2be-6f98-4ca3-9b17-b9662f0733c8
  spec:
    rules:
    - host: grafana.internal.example.com
      http:
        paths:
        - path: /
          pathType: Prefix
          backend:
            service: {name: grafana, port: {number: 3000}}
- apiVersion: networking.k8s.io/v1
  kind: Ingress
  metadata:
    name: frontend
    namespace: shop
    uid: 8efbc170-a26a-45c8-9217-5b7a96b98b5f
  spec:
    tls:
    - hosts: [shop.example.com, www.example.com]
      secretName: frontend-tls
    rules:
    - host: shop.example.com
      http:
        paths:
        - path: /
          pathType: Prefix
          backend:
            service: {name: frontend, port: {number: 3000}}
    - host: www.example.com
      http:
        paths:
        - path: /
          pathType: Prefix
          backend:
            service: {name: frontend, port: {number: 3000}}
