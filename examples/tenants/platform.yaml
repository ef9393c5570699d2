# What a platform team sets up once: limits for the tenant team-a, and a rollup of all tenants.
# Install Kollect in kollect-system and put your own values in the Secret, then:
# kubectl apply -f platform.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: team-a
  labels:
    kollect.dev/tenant: team-a
    kollect.dev/collect-certificates: enabled
---
apiVersion: kollect.dev/v1alpha1
kind: KollectScope
metadata:
  name: limits
  namespace: team-a
spec:
  allowedGVKs:
    - {group: apps, version: v1, kind: Deployment}
  allowedNamespaces: [team-a]
  snapshotSinkRefs: [git]
  minExportInterval: 30s
---
# The tenant may write everything but scopes.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: kollect-tenant
  namespace: team-a
rules:
  - apiGroups: [kollect.dev]
    resources: [kollectprofiles, kollecttargets, kollectinventories, kollectsnapshotsinks, kollectconnectiontests]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [kollect.dev]
    resources: [kollectscopes]
    verbs: [get, list, watch]
  # Admission lets it collect only what it may list, and name only Secrets that it may get.
  - {apiGroups: [apps], resources: [deployments], verbs: [list]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [git], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: kollect-tenant
  namespace: team-a
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kollect-tenant}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: team-a}
---
apiVersion: kollect.dev/v1alpha1
kind: KollectClusterScope
metadata:
  name: platform
spec:
  deniedNamespaces: [kube-system]
  allowedStaticRefNamespaces: [kollect-system]
---
apiVersion: kollect.dev/v1alpha1
kind: KollectProfile
metadata:
  name: deployments
  namespace: kollect-system
spec:
  targetGVK: {group: apps, version: v1, kind: Deployment}
  attributes:
    - {name: tenant, path: "cel:namespaceObject.metadata.labels['kollect.dev/tenant']"}
    - {name: images, path: "$.spec.template.spec.containers[*].image", type: list}
---
apiVersion: kollect.dev/v1alpha1
kind: KollectClusterTarget
metadata:
  name: deployments
  labels:
    kollect.dev/tenant: platform
spec:
  profileRef: {name: deployments, namespace: kollect-system}
  namespaceSelector:
    matchExpressions: [{key: kollect.dev/tenant, operator: Exists}]
---
apiVersion: kollect.dev/v1alpha1
kind: KollectProfile
metadata:
  name: certificates
  namespace: kollect-system
spec:
  targetGVK: {group: cert-manager.io, version: v1, kind: Certificate}
  attributes:
    - {name: dnsNames, path: $.spec.dnsNames, type: list, optional: true}
    - {name: notAfter, path: $.status.notAfter, type: timestamp, optional: true}
---
# Needs cert-manager. Namespaces opt in with a label.
apiVersion: kollect.dev/v1alpha1
kind: KollectClusterTarget
metadata:
  name: certificates
  labels:
    kollect.dev/tenant: platform
spec:
  profileRef: {name: certificates, namespace: kollect-system}
  namespaceSelector:
    matchLabels: {kollect.dev/collect-certificates: enabled}
---
apiVersion: v1
kind: Secret
metadata:
  name: postgres
  namespace: kollect-system
stringData:
  dsn: postgres://kollect:CHANGE-ME@postgres.example.com/inventory?sslmode=verify-full
---
apiVersion: kollect.dev/v1alpha1
kind: KollectDatabaseSink
metadata:
  name: postgres
  namespace: kollect-system
spec:
  type: postgres
  postgres:
    databaseRef: {name: postgres}
    table: inventory_items
  history: {enabled: true}
  views: true
---
apiVersion: kollect.dev/v1alpha1
kind: KollectClusterInventory
metadata:
  name: platform
spec:
  cluster: prod-eu
  oversize: Allow
  targetSelector:
    matchLabels: {kollect.dev/tenant: platform}
  namespaceSelector:
    matchExpressions: [{key: kollect.dev/tenant, operator: Exists}]
  databaseSinkRefs: [postgres]
