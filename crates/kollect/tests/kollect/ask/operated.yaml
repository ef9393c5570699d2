# An operator's workload with three templates, of which the last has no Pods.
apiVersion: v1
kind: List
items:
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: data, namespace: db, labels: {team: obs}, ownerReferences: &es [{kind: Search, name: es, controller: true}]}
  spec: {template: {spec: {containers: [{name: app, image: "es:8.2", resources: @LIMITS}]}}}
- apiVersion: v1
  kind: Pod
  metadata: {name: data-0, namespace: db, labels: {team: aaa}, ownerReferences: [{kind: StatefulSet, name: data, controller: true}]}
  spec: {containers: [{name: app, image: "es:8.1", resources: @LIMITS}]}
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: master, namespace: db, ownerReferences: *es}
  spec: {template: {spec: {containers: [{name: app, image: "es:8.1", resources: @LIMITS}]}}}
- apiVersion: apps/v1
  kind: StatefulSet
  metadata: {name: spare, namespace: db, ownerReferences: *es}
  spec: {template: {spec: {containers: [{name: app, image: "${HOST}/es:latest", resources: {limits: {cpu: 0m, memory: 0Mi}}}]}}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: all}
  roleRef: {kind: ClusterRole, name: cluster-admin}
  subjects:
  - {kind: Group, name: "system:serviceaccounts"}
  - {kind: User, name: "system:serviceaccount:db:ci"}
  - {kind: User, name: "system:serviceaccount:other:ci"}
