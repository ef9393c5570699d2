# What each cluster of the scene has beside its workloads.
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: storefront}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: payments, labels: {team: billing}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: platform, labels: {team: platform}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: sandbox}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: team-a}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: team-b}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: kollect-system}}
  - {apiVersion: v1, kind: Secret, metadata: {name: registry, namespace: platform}}
  - apiVersion: v1
    kind: Service
    metadata: {name: web, namespace: shop}
    spec: {clusterIP: None, selector: {app: web}, ports: [{port: 80}]}
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: {name: front, namespace: shop}
    spec:
      rules:
        - host: shop.example.com
          http:
            paths: [{path: /, pathType: Prefix, backend: {service: {name: web, port: {number: 80}}}}]
