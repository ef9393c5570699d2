# Objects of custom kinds, valid by the CRDs of their projects.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: front, namespace: shop}
spec:
  secretName: shop-tls
  dnsNames: [shop.example.com]
  issuerRef: {kind: ClusterIssuer, name: acme}
status:
  notAfter: "2026-03-01T00:00:00Z"
  renewalTime: "2026-01-30T00:00:00Z"
  conditions: [{type: Ready, status: "True"}]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: cart, namespace: argocd}
spec:
  project: shop
  source: {repoURL: "https://ci:hunter2@git.example.com/shop.git", path: cart, targetRevision: main}
  destination: {name: "", server: "https://kubernetes.default.svc", namespace: shop}
status:
  sync: {status: Synced, revision: 0a1b2c}
  health: {status: Healthy}
  summary: {images: ["cart:2"]}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: db, namespace: argocd}
spec:
  project: shop
  sources:
    - {repoURL: "https://charts.example.com", chart: postgres, targetRevision: 16.1.0}
    - {repoURL: "git@git.example.com:values.git", ref: values}
  destination: {name: prod}
---
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: search, namespace: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: search}}
  template: {spec: {containers: [{name: app, image: "ghcr.io/acme/search:4"}]}}
status: {replicas: 2, readyReplicas: 1}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: front, namespace: shop}
spec:
  hostnames: [shop.example.com]
  parentRefs: [{name: edge, namespace: gateways, sectionName: https}, {name: inner}, {group: "", kind: Service, name: cart},
    {group: networking.istio.io, kind: Gateway, name: mesh}]
  rules:
    - backendRefs: [{name: cart, port: 80}, {name: auth, namespace: id, port: 80}]
    - backendRefs: [{name: cart, port: 80}, {group: example.com, kind: Bucket, name: icons}]
    - filters: [{type: RequestRedirect, requestRedirect: {scheme: https}}]
status:
  parents:
    - parentRef: {name: edge, namespace: gateways}
      controllerName: example.com/edge
      conditions:
        - {type: Accepted, status: "True", reason: Accepted, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}
---
apiVersion: gateway.networking.k8s.io/v1
kind: GRPCRoute
metadata: {name: orders, namespace: shop}
spec: {parentRefs: [{name: inner}], rules: [{backendRefs: [{name: orders, port: 9000}]}]}
---
# An upgrade has failed, so the release before it still runs.
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: cache, namespace: shop}
spec:
  interval: 10m
  chart: {spec: {chart: valkey, version: 2.x, sourceRef: {kind: HelmRepository, name: charts, namespace: flux-system}}}
status:
  conditions:
    - {type: Ready, status: "False", reason: UpgradeFailed, message: "", lastTransitionTime: "2026-01-02T00:00:00Z"}
  history:
    - {name: cache, namespace: shop, version: 2, status: failed, chartName: valkey, chartVersion: 2.1.0, appVersion: "9.0",
       digest: "sha256:b", configDigest: "sha256:b", firstDeployed: "2026-01-01T00:00:00Z", lastDeployed: "2026-01-02T00:00:00Z"}
    - {name: cache, namespace: shop, version: 1, status: deployed, chartName: valkey, chartVersion: 2.0.0, appVersion: "8.1",
       digest: "sha256:a", configDigest: "sha256:a", firstDeployed: "2026-01-01T00:00:00Z", lastDeployed: "2026-01-01T00:00:00Z"}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: queue, namespace: shop}
spec: {interval: 10m, suspend: true, targetNamespace: data, chartRef: {kind: OCIRepository, name: queue}}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: apps, namespace: shop}
spec: {interval: 10m, prune: true, path: ./prod, sourceRef: {kind: GitRepository, name: fleet}}
status:
  lastAppliedRevision: main@sha1:0a1b2c
  lastAttemptedRevision: main@sha1:0a1b2c
  conditions:
    - {type: Ready, status: "True", reason: ReconciliationSucceeded, message: "", lastTransitionTime: "2026-01-01T00:00:00Z"}
