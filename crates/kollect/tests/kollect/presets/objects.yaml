apiVersion: v1
kind: Namespace
metadata:
  name: shop
  creationTimestamp: "2025-01-02T03:04:05Z"
  labels: {team: storefront, pod-security.kubernetes.io/enforce: restricted}
status: {phase: Active}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cart, namespace: shop, creationTimestamp: "2025-02-03T04:05:06Z"}
spec:
  replicas: 3
  template:
    metadata: {labels: {app: cart}}
    spec:
      initContainers: [{name: migrate, image: "flyway:10"}, {name: warm, image: "cart:2"}]
      containers: [{name: app, image: "cart:2"}, {name: proxy, image: "envoy:1.31"}]
status: {replicas: 3, readyReplicas: 2}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: cart-5d9c
  namespace: shop
  ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: cart, controller: true}]
spec: {template: {spec: {containers: [{name: app, image: "cart:1"}]}}}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: lone, namespace: shop}
spec: {replicas: 1, template: {spec: {containers: [{name: app, image: "lone:1"}]}}}
status: {replicas: 1}
---
# As `helm template` leaves it, with empty sections.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  namespace: shop
  labels:
spec:
  template:
    spec:
      initContainers:
      containers: [{name: db, image: "postgres:17"}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: logs, namespace: shop, labels: {team: platform}}
spec: {template: {spec: {containers: [{name: agent, image: "vector:0.40", resources: {limits: {cpu: 1, memory: 64Mi}}}]}}}
status: {desiredNumberScheduled: 5, numberReady: 4}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly, namespace: shop}
spec:
  schedule: "0 2 * * *"
  jobTemplate:
    spec:
      template:
        metadata: {labels: {job: nightly}}
        spec:
          initContainers: [{name: wait, image: "busybox:1.37"}]
          containers: [{name: dump, image: "backup:3"}]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: nightly-2901
  namespace: shop
  ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: nightly, controller: true}]
spec: {template: {spec: {containers: [{name: dump, image: "backup:3"}]}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: once, namespace: shop}
spec: {template: {spec: {containers: [{name: fix, image: "fix:1"}]}}}
---
apiVersion: v1
kind: ReplicationController
metadata: {name: old, namespace: shop}
spec: {replicas: 1, template: {spec: {containers: [{name: app, image: "old:1"}]}}}
---
apiVersion: v1
kind: Pod
metadata:
  name: cart-5d9c-x7k2p
  namespace: shop
  labels: {pod-template-hash: 5d9c}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: cart-5d9c, controller: true}]
spec:
  nodeName: worker-1
  initContainers: [{name: migrate, image: "flyway:10"}]
  containers: [{name: app, image: "cart:2"}]
status:
  phase: Running
  initContainerStatuses: [{name: migrate, imageID: "docker-pullable://flyway@sha256:bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"}]
  containerStatuses: [{name: app, imageID: "example.com/cart@sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: db-0
  namespace: shop
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, controller: true}]
spec: {containers: [{name: db, image: "postgres:17"}]}
status: {phase: Pending, containerStatuses: [{name: db, imageID: ""}]}
---
apiVersion: v1
kind: Pod
metadata: {name: debug, namespace: shop}
spec: {containers: [{name: sh, image: busybox}]}
---
apiVersion: v1
kind: Pod
metadata: {name: done, namespace: shop}
spec: {containers: [{name: fix, image: "fix:1"}]}
status: {phase: Succeeded}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: front, namespace: shop, annotations: {kubernetes.io/ingress.class: nginx}}
spec:
  defaultBackend: {service: {name: sorry, port: {number: 80}}}
  tls: [{hosts: [shop.example.com], secretName: shop-tls}, {secretName: other}]
  rules:
    - host: shop.example.com
      http:
        paths:
          - {path: /cart, backend: {service: {name: cart, port: {number: 80}}}}
          - {path: /icons, backend: {resource: {kind: Bucket, name: icons}}}
    - http: {paths: [{path: /, backend: {service: {name: cart, port: {number: 80}}}}]}
status: {loadBalancer: {ingress: [{hostname: lb.example.com}]}}
---
apiVersion: v1
kind: Service
metadata: {name: cart, namespace: shop}
spec:
  type: LoadBalancer
  clusterIP: 10.96.0.7
  selector: {app: cart}
  ports: [{port: 443, nodePort: 30443, protocol: TCP}, {port: 53, protocol: UDP}]
status: {loadBalancer: {ingress: [{ip: 203.0.113.9}]}}
---
apiVersion: v1
kind: Service
metadata: {name: mail, namespace: shop}
spec: {type: ExternalName, externalName: mail.example.com}
---
apiVersion: v1
kind: Node
metadata:
  name: worker-1
  labels:
    node-role.kubernetes.io/worker: ""
    topology.kubernetes.io/zone: eu-1a
    node.kubernetes.io/instance-type: m7g.xlarge
spec: {unschedulable: true}
status:
  capacity: {cpu: 3500m, memory: 16Gi}
  conditions: [{type: MemoryPressure, status: "False"}, {type: Ready, status: "True"}]
  nodeInfo:
    kubeletVersion: v1.34.1
    osImage: Debian 13
    kernelVersion: 6.12.0
    containerRuntimeVersion: containerd://2.1.4
    architecture: arm64
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reader}
rules: [{apiGroups: [""], resources: [secrets], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: readers, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reader}
subjects: [{kind: Group, name: auditors}, {kind: ServiceAccount, name: ci, namespace: tools}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: certificates.cert-manager.io}
spec:
  group: cert-manager.io
  scope: Namespaced
  names: {kind: Certificate, plural: certificates}
  versions: [{name: v1beta1, served: false, storage: false}, {name: v1, served: true, storage: true}]
status: {storedVersions: [v1beta1, v1]}
