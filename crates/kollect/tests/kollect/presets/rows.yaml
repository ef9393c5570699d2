# What each preset gives for objects.yaml and custom.yaml, by Kind/name. Null attributes are left out.
images:
  CronJob/nightly: {team: storefront, images: ["backup:3", "busybox:1.37"]}
  DaemonSet/logs: {team: platform, images: ["vector:0.40"]}
  Deployment/cart: {team: storefront, images: ["cart:2", "envoy:1.31", "flyway:10"]}
  Job/once: {team: storefront, images: ["fix:1"]}
  ReplicaSet/lone: {team: storefront, images: ["lone:1"]}
  ReplicationController/old: {team: storefront, images: ["old:1"]}
  Rollout/search: {team: storefront, images: ["ghcr.io/acme/search:4"]}
  StatefulSet/db: {team: storefront, images: ["postgres:17"]}
workloads:
  CronJob/nightly: {team: storefront, images: ["backup:3", "busybox:1.37"]}
  DaemonSet/logs: {team: platform, replicas: 5, ready: 4, images: ["vector:0.40"]}
  Deployment/cart:
    team: storefront
    replicas: 3
    ready: 2
    images: ["cart:2", "envoy:1.31", "flyway:10"]
    created: "2025-02-03T04:05:06Z"
  Job/once: {team: storefront, images: ["fix:1"]}
  ReplicaSet/lone: {team: storefront, replicas: 1, ready: 0, images: ["lone:1"]}
  ReplicationController/old: {team: storefront, replicas: 1, images: ["old:1"]}
  Rollout/search: {team: storefront, replicas: 2, ready: 1, images: ["ghcr.io/acme/search:4"]}
  StatefulSet/db: {team: storefront, images: ["postgres:17"]}
running-images:
  Pod/cart-5d9c-x7k2p:
    team: storefront
    owner: Deployment/cart
    node: worker-1
    phase: Running
    images: ["cart:2", "flyway:10"]
    digests:
      - example.com/cart@sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
      - flyway@sha256:bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb
  Pod/db-0: {team: storefront, owner: StatefulSet/db, phase: Pending, images: ["postgres:17"], digests: [null]}
  Pod/debug: {team: storefront, images: [busybox], digests: [null]}
ingresses:
  Ingress/front:
    team: storefront
    class: nginx
    hosts: [shop.example.com]
    tls_hosts: [shop.example.com]
    services: [cart, sorry]
    addresses: [lb.example.com]
services:
  Service/cart:
    team: storefront
    type: LoadBalancer
    cluster_ip: 10.96.0.7
    ports: ["443:30443/TCP", 53/UDP]
    addresses: [203.0.113.9]
    selector: {app: cart}
  Service/mail: {team: storefront, type: ExternalName, ports: [], addresses: [mail.example.com]}
namespaces:
  Namespace/shop:
    team: storefront
    phase: Active
    pod_security: restricted
    created: "2025-01-02T03:04:05Z"
    labels: {team: storefront, pod-security.kubernetes.io/enforce: restricted, kubernetes.io/metadata.name: shop}
nodes:
  Node/worker-1:
    ready: true
    schedulable: false
    roles: [worker]
    kubelet: v1.34.1
    os: Debian 13
    kernel: 6.12.0
    runtime: containerd://2.1.4
    architecture: arm64
    zone: eu-1a
    instance_type: m7g.xlarge
    cpus: 3.5
    memory_bytes: 17179869184
rbac:
  ClusterRole/reader: {rules: [{apiGroups: [""], resources: [secrets], verbs: [get]}]}
  RoleBinding/readers: {role: ClusterRole/reader, subjects: [Group/auditors, ServiceAccount/tools/ci]}
crds:
  CustomResourceDefinition/certificates.cert-manager.io:
    {api_group: cert-manager.io, defines: Certificate, scope: Namespaced, served: [v1], storage: v1, stored: [v1beta1, v1]}
certificates:
  Certificate/front:
    team: storefront
    ready: true
    expires: "2026-03-01T00:00:00Z"
    renews: "2026-01-30T00:00:00Z"
    issuer: ClusterIssuer/acme
    dns_names: [shop.example.com]
    secret_name: shop-tls
argo-applications:
  Application/cart:
    project: shop
    sync: Synced
    health: Healthy
    repositories: ["https://git.example.com/shop.git"]
    charts: [null]
    targets: [main]
    revisions: [0a1b2c]
    destination: https://kubernetes.default.svc
    destination_namespace: shop
    images: ["cart:2"]
  Application/db:
    project: shop
    repositories: ["https://charts.example.com", "git@git.example.com:values.git"]
    charts: [postgres, null]
    targets: [16.1.0, HEAD]
    revisions: []
    destination: prod
gateway-routes:
  HTTPRoute/front:
    {team: storefront, hosts: [shop.example.com], gateways: [gateways/edge, shop/inner], services: [shop/cart, id/auth], accepted: true}
  GRPCRoute/orders: {team: storefront, hosts: [], gateways: [shop/inner], services: [shop/orders]}
flux-helm-releases:
  HelmRelease/cache:
    team: storefront
    ready: false
    suspended: false
    release: cache
    release_namespace: shop
    chart: valkey
    wanted_version: 2.x
    chart_version: 2.0.0
    app_version: "8.1"
    source: HelmRepository/flux-system/charts
  HelmRelease/queue:
    {team: storefront, suspended: true, release: data-queue, release_namespace: data, source: OCIRepository/shop/queue}
flux-kustomizations:
  Kustomization/apps:
    team: storefront
    ready: true
    suspended: false
    source: GitRepository/shop/fleet
    path: ./prod
    revision: main@sha1:0a1b2c
    attempted_revision: main@sha1:0a1b2c
containers:
  Job/nightly-2901: {owner: CronJob/nightly}
  ReplicaSet/cart-5d9c: {owner: Deployment/cart}
  CronJob/nightly:
    team: storefront
    labels: {}
    pod_labels: {job: nightly}
    containers:
      - {container: dump, role: app, image: "backup:3", registry: docker.io, repository: library/backup, tag: "3", digest: null, cpu_limit: null, memory_limit: null}
      - {container: wait, role: init, image: "busybox:1.37", registry: docker.io, repository: library/busybox, tag: "1.37", digest: null, cpu_limit: null, memory_limit: null}
  DaemonSet/logs:
    team: platform
    labels: {team: platform}
    pod_labels: {}
    containers:
      - {container: agent, role: app, image: "vector:0.40", registry: docker.io, repository: library/vector, tag: "0.40", digest: null, cpu_limit: "1", memory_limit: 64Mi}
  Deployment/cart:
    team: storefront
    labels: {}
    pod_labels: {app: cart}
    containers:
      - {container: app, role: app, image: "cart:2", registry: docker.io, repository: library/cart, tag: "2", digest: null, cpu_limit: null, memory_limit: null}
      - {container: proxy, role: app, image: "envoy:1.31", registry: docker.io, repository: library/envoy, tag: "1.31", digest: null, cpu_limit: null, memory_limit: null}
      - {container: migrate, role: init, image: "flyway:10", registry: docker.io, repository: library/flyway, tag: "10", digest: null, cpu_limit: null, memory_limit: null}
      - {container: warm, role: init, image: "cart:2", registry: docker.io, repository: library/cart, tag: "2", digest: null, cpu_limit: null, memory_limit: null}
  Job/once:
    team: storefront
    labels: {}
    pod_labels: {}
    containers:
      - {container: fix, role: app, image: "fix:1", registry: docker.io, repository: library/fix, tag: "1", digest: null, cpu_limit: null, memory_limit: null}
  Pod/cart-5d9c-x7k2p:
    team: storefront
    owner: ReplicaSet/cart-5d9c
    labels: {pod-template-hash: 5d9c}
    containers:
      - {container: app, role: app, image: "cart:2", registry: docker.io, repository: library/cart, tag: "2", digest: "sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", cpu_limit: null, memory_limit: null}
      - {container: migrate, role: init, image: "flyway:10", registry: docker.io, repository: library/flyway, tag: "10", digest: "sha256:bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb", cpu_limit: null, memory_limit: null}
  Pod/db-0:
    team: storefront
    owner: StatefulSet/db
    labels: {}
    containers:
      - {container: db, role: app, image: "postgres:17", registry: docker.io, repository: library/postgres, tag: "17", digest: null, cpu_limit: null, memory_limit: null}
  Pod/debug:
    team: storefront
    labels: {}
    containers:
      - {container: sh, role: app, image: "busybox", registry: docker.io, repository: library/busybox, tag: "latest", digest: null, cpu_limit: null, memory_limit: null}
  ReplicaSet/lone:
    team: storefront
    labels: {}
    pod_labels: {}
    containers:
      - {container: app, role: app, image: "lone:1", registry: docker.io, repository: library/lone, tag: "1", digest: null, cpu_limit: null, memory_limit: null}
  ReplicationController/old:
    team: storefront
    labels: {}
    pod_labels: {}
    containers:
      - {container: app, role: app, image: "old:1", registry: docker.io, repository: library/old, tag: "1", digest: null, cpu_limit: null, memory_limit: null}
  Rollout/search:
    team: storefront
    labels: {}
    pod_labels: {}
    containers:
      - {container: app, role: app, image: "ghcr.io/acme/search:4", registry: ghcr.io, repository: acme/search, tag: "4", digest: null, cpu_limit: null, memory_limit: null}
  StatefulSet/db:
    team: storefront
    labels: {}
    pod_labels: {}
    containers:
      - {container: db, role: app, image: "postgres:17", registry: docker.io, repository: library/postgres, tag: "17", digest: null, cpu_limit: null, memory_limit: null}
