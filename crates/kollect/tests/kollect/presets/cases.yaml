# For each input in cases/: by preset and Kind/name, every row, with the attributes that matter.
argo-sources:
  argo-applications:
    Application/storage:
      repositories: ["https://charts.example.com", "https://charts.example.com", "https://git.example.com/settings.git"]
      charts: [ledger, queue, null]
      targets: [2.0.0, 5.1.0, HEAD]
argo-empty-sources:
  argo-applications:
    Application/cart: {repositories: ["https://git.example.com/shop.git"], targets: [main]}
argo-source-hydrator:
  argo-applications:
    Application/cart: {repositories: ["https://git.example.com/shop.git"], targets: [rendered/prod]}
digest-order:
  running-images:
    Pod/cart-0:
      images: ["example.com/cart:1", "example.com/cache:7", "sideloaded:dev"]
      digests:
        - example.com/cart@sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
        - example.com/cache@sha256:bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb
        - null
    Pod/search-7f6b-k2x9z:
      owner: Rollout/search
      images: [search, "envoy:1", "index:5"]
      digests: ["search@sha256:22", null, null, "search@sha256:11"]
helm-configmap-driver:
  helm-releases:
    ConfigMap/sh.helm.release.v1.cart.v1: {release: cart, chart_version: 1.0.0}
helm-history:
  helm-releases:
    Secret/sh.helm.release.v1.cart.v2: {revision: 2, status: deployed}
helm-two-deployed:
  helm-releases:
    Secret/sh.helm.release.v1.cart.v2: {chart_version: 2.0.0}
helm-storage-namespace:
  helm-releases:
    Secret/sh.helm.release.v1.cart.v1: {release_namespace: shop}
image-volume:
  images: &with-volume
    Deployment/cart: {images: ["example.com/cart:1", "example.com/ranking-model:3"]}
  workloads: *with-volume
node-role:
  nodes:
    Node/node-1: {roles: [worker]}
    Node/node-2: {roles: [etcd, master]}
null-lists:
  services:
    Service/cart: {addresses: [], ports: [80/TCP]}
  ingresses:
    Ingress/cart: {hosts: [shop.example.com], tls_hosts: []}
null-owner-job:
  images:
    Job/migrate: {images: ["example.com/migrate:1"]}
old-ingress-backend:
  ingresses:
    Ingress/cart: {services: [cart, sorry]}
rbac-subject-namespace:
  rbac:
    RoleBinding/builders: {subjects: [ServiceAccount/shop/builder, ServiceAccount/shop/ci, User/ada]}
retired-revisions:
  images: &still-running
    ReplicaSet/cart-new: {images: ["example.com/cart:2"]}
    ReplicaSet/paused: {images: ["example.com/paused:1"]}
    ReplicationController/search-2: {images: ["example.com/search:2"]}
  workloads: *still-running
unlisted-workload-kinds:
  images: &every-kind
    Deployment/ledger: {images: ["example.com/ledger:1"]}
    DeploymentConfig/search: {images: ["example.com/search:1"]}
    Rollout/cart: {images: ["example.com/cart:1"]}
    Service/thumbs: {images: ["example.com/thumbs:1"]}
  workloads: *every-kind
  containers: {Deployment/ledger: {}, DeploymentConfig/search: {}, Rollout/cart: {}, Service/thumbs: {}}
