# @A, @B and @C stand for digests, and @LIMITS for limits of CPU and memory.
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: till}}}
- {apiVersion: v1, kind: Namespace, metadata: {name: tools}}
- {apiVersion: v1, kind: Namespace, metadata: {name: edge, labels: {team: net}}}

# In a rollout, with an injected proxy. A LimitRange gave the Pods what the template lacks.
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: cart, namespace: shop, labels: {team: "o'neill"}}
  spec:
    template:
      metadata: {labels: {app: cart, tier: web}}
      spec: {containers: [{name: app, image: "cart:2"}]}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata: {name: cart-1, namespace: shop, ownerReferences: [{kind: Deployment, name: cart, controller: true}]}
- apiVersion: v1
  kind: Pod
  metadata: {name: cart-1-a, namespace: shop, labels: {app: cart, tier: web}, ownerReferences: [{kind: ReplicaSet, name: cart-1, controller: true}]}
  spec: {containers: [{name: app, image: "cart:1", resources: @LIMITS}, {name: proxy, image: envoy}]}
- apiVersion: v1
  kind: Pod
  metadata: {name: cart-1-b, namespace: shop, labels: {app: cart, tier: web}, ownerReferences: [{kind: ReplicaSet, name: cart-1, controller: true}]}
  spec: {containers: [{name: app, image: "cart:1", resources: @LIMITS}, {name: proxy, image: envoy}]}
# A webhook has pinned its image, which is still the template's.
- apiVersion: v1
  kind: Pod
  metadata: {name: cart-1-c, namespace: shop, labels: {app: cart, tier: web}, ownerReferences: [{kind: ReplicaSet, name: cart-1, controller: true}]}
  spec:
    containers: [{name: app, image: "docker.io/library/cart:2@@C", resources: @LIMITS}]
    ephemeralContainers: [{name: debugger, image: busybox}]

# Scaled to zero.
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: cart-admin, namespace: shop}
  spec:
    template:
      metadata: {labels: {app: cart, tier: admin}}
      spec:
        initContainers: [{name: wait, image: "busybox:latest", resources: {limits: {cpu: 1}}}]
        containers: [{name: app, image: "admin:latest@@A", resources: {limits: {cpu: 0, memory: 1Gi}}}]

- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: db, namespace: shop}
  spec:
    template:
      metadata: {labels: {app: db}}
      spec: {resources: @LIMITS, containers: [{name: db, image: "postgres:17"}]}
- apiVersion: v1
  kind: Pod
  metadata: {name: db-0, namespace: shop, labels: {app: db, role: primary}, ownerReferences: [{kind: StatefulSet, name: db, controller: true}]}
  spec: {resources: @LIMITS, containers: [{name: db, image: "postgres:17"}]}
  status: {containerStatuses: [{name: db, imageID: "postgres@@A"}]}

# Their owners are not collected.
- apiVersion: v1
  kind: Pod
  metadata: {name: stats-0, namespace: tools, labels: {team: data}, ownerReferences: [{kind: Cluster, name: stats, controller: true}]}
  spec: {containers: [{name: db, image: "postgres:17", resources: @LIMITS}]}
  status: {containerStatuses: [{name: db, imageID: "postgres@@B"}]}
- apiVersion: v1
  kind: Pod
  metadata: {name: runner-x, namespace: tools, ownerReferences: [{kind: Runner, name: ci, controller: true}]}
  spec: {containers: [{name: job, image: "runner:3", resources: @LIMITS}]}

- apiVersion: v1
  kind: Pod
  metadata: {name: shell, namespace: tools, labels: null}
  spec: {containers: [{name: sh, image: alpine}], volumes: [{name: model, image: {reference: "model:1"}}]}
- apiVersion: batch/v1
  kind: CronJob
  metadata: {name: backup, namespace: tools}
  spec: {jobTemplate: {spec: {template: {spec: {containers: [{name: dump, image: "dump:1", resources: @LIMITS}]}}}}}

- {apiVersion: v1, kind: Service, metadata: {name: cart, namespace: shop}, spec: {selector: {app: cart, tier: web}}}
- {apiVersion: v1, kind: Service, metadata: {name: all, namespace: shop}, spec: {selector: {app: cart}}}
- {apiVersion: v1, kind: Service, metadata: {name: inner, namespace: shop}, spec: {selector: {app: db}}}
- {apiVersion: v1, kind: Service, metadata: {name: manual, namespace: tools}, spec: {type: LoadBalancer, selector: {}}}
- apiVersion: v1
  kind: Service
  metadata: {name: primary, namespace: shop}
  spec: {type: LoadBalancer, selector: {role: primary}}
  status: {loadBalancer: {ingress: [{ip: 203.0.113.9}]}}
- apiVersion: networking.k8s.io/v1
  kind: Ingress
  metadata: {name: front, namespace: shop}
  spec:
    defaultBackend: {service: {name: gone}}
    rules: [{host: shop.example.com, http: {paths: [{backend: {service: {name: cart}}}]}}]
- apiVersion: gateway.networking.k8s.io/v1
  kind: HTTPRoute
  metadata: {name: api, namespace: edge}
  spec: {hostnames: [api.example.com], rules: [{backendRefs: [{name: all, namespace: shop}]}]}
- apiVersion: gateway.networking.k8s.io/v1
  kind: HTTPRoute
  metadata: {name: redirect, namespace: edge}
  spec: {rules: [{filters: [{type: RequestRedirect}]}]}

- apiVersion: cert-manager.io/v1
  kind: Certificate
  metadata: {name: old, namespace: shop}
  spec: {dnsNames: [old.example.com], issuerRef: {name: acme}}
  status: {notAfter: "2020-03-01T01:00:00+01:00", conditions: [{type: Ready, status: "False"}]}
- apiVersion: cert-manager.io/v1
  kind: Certificate
  metadata: {name: soon, namespace: edge}
  spec: {dnsNames: [api.example.com], issuerRef: {name: acme}}
  status: {notAfter: "@SOON", conditions: [{type: Ready, status: "True"}]}
- {apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: later, namespace: edge}, spec: {}, status: {notAfter: "@LATER"}}
- {apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: new, namespace: edge}, spec: {}}

- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: root}
  rules: [odd, {apiGroups: ["", "*"], resources: ["*"], verbs: [get, "*"]}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRole
  metadata: {name: nearly}
  rules:
    - {apiGroups: [apps], resources: ["*"], verbs: ["*"]}
    - {apiGroups: ["*"], resources: ["*/scale"], verbs: ["*"]}
    - {apiGroups: ["*"], resources: ["*"], verbs: [get]}
    - {apiGroups: ["*"], resources: ["*"], verbs: ["*"], resourceNames: [one]}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: admins}
  roleRef: {kind: ClusterRole, name: cluster-admin}
  subjects: [{kind: User, name: ann}, {kind: User, name: Zoe}, {kind: Group, name: "system:serviceaccounts:tools"}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: deploy}
  roleRef: {kind: ClusterRole, name: root}
  subjects: [{kind: ServiceAccount, name: ci, namespace: shop}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: nearly}
  roleRef: {kind: ClusterRole, name: nearly}
  subjects: [{kind: User, name: bob}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: local, namespace: shop}
  roleRef: {kind: ClusterRole, name: cluster-admin}
  subjects: [{kind: User, name: eve}]
