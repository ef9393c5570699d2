# docs/values.md is generated from this file, with a section for each `##`. The templates take any
# value being absent, as the newer ones are after `helm upgrade --reuse-values`.

## Presets and sinks

# The cluster label, which tells this cluster's rows from those of the others. A sink needs it.
clusterName: ""
# What to collect, such as `[containers, helm-releases]`; see docs/reference-presets.md. With any,
# the operator may read only what they need, and `rbac.extraRead`.
presets: []
sink:
  postgres:
    # A Secret with the connection string of the sink `fleet`, in `dsn` or `uri`.
    secretName: ""
    # Laid over that sink's `spec`. The operator may read the Secrets that it names.
    spec: {}
  git:
    # The repository of the sink `fleet-git`.
    url: ""
    # A Secret with a `token`, or with `ssh-privatekey` and `known_hosts`.
    secretName: ""
    # Laid over that sink's `spec`.
    spec: {}

## The operator's settings

# Roles in the watched namespaces, in place of a ClusterRole. See docs/tenancy.md#tenant-mode.
tenantMode: false
# The only namespaces whose Kollect resources are read. Empty is all, or in tenant mode the release's.
watchNamespaces: []
# Holds each KollectTarget to its own namespace, unless that is the release's.
confineTargets: false
# The namespaces of targets that name none. Empty is all.
defaultIncludedNamespaces: []
# Namespaces that every target leaves out.
defaultExcludedNamespaces: []
# Keys to redact besides the built-in ones.
scrubKeys: []
# The labels or annotations that name a team; the first that is set counts. Empty is `[team]`.
teamKeys: []
# `Fail` or `Allow`; see docs/operator.md#size. Empty is `Fail`.
defaultOversize: ""
# Lets every sink use private addresses. See docs/tenancy.md#addresses.
allowPrivateSinks: false
# Further ranges that every sink may use.
allowSinkCidrs: []
# Sinks of your own in the release's namespace that may use private and loopback addresses, such as
# `[database/audit]`. The chart's always may.
trustedSinks: []
# Lets a sink read another namespace's Secret without that Secret's consent.
allowCrossNamespaceSecrets: false
log:
  # `error`, `warn`, `info` or `debug`. Empty is `info`.
  level: ""
  # `text` or `json`. Empty is `text`.
  format: ""
# Any flag of docs/flags.md#kollect-operator. They come last, so they win.
extraArgs: []

## The pods

# Replaces the chart's name, `kollect`.
nameOverride: ""
# The PREFIX of the objects' names. Empty is the release's name, followed by the chart's unless it
# contains that.
fullnameOverride: ""
# Adds the Namespace to the output of `helm template`. With `helm install`, use `--create-namespace`.
createNamespace: false

image:
  # Where you pushed the image that the Dockerfile builds.
  repository: kollect
  # Empty is `v<appVersion>`.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Standbys collect too, so each needs the leader's memory.
replicaCount: 1
leaderElection:
  # Keep it on: a rolling update runs two pods at once.
  enabled: true
  # How long a standby waits for a silent leader. Empty is `60s`.
  leaseDuration: ""
  # How long a leader that cannot renew goes on. Empty is `40s`.
  renewDeadline: ""
  # The time between attempts. Empty is `5s`.
  retryPeriod: ""
podDisruptionBudget:
  # It is made only for several replicas.
  enabled: true
  maxUnavailable: 1

# Memory follows the size of the rows. Git sinks use the disk.
resources:
  requests: {cpu: 10m, memory: 64Mi}
  limits: {cpu: 500m, memory: 256Mi, ephemeral-storage: 1Gi}
# `large` takes `largeCluster.resources` instead.
resourcesProfile: default
largeCluster:
  resources:
    requests: {cpu: 500m, memory: 2Gi}
    limits: {cpu: "2", memory: 4Gi, ephemeral-storage: 4Gi}

# With `securityContext`, it meets the `restricted` Pod Security Standard.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities:
    drop: [ALL]

# A volume source for SQLite sinks, such as `{persistentVolumeClaim: {claimName: kollect}}`. With a
# claim, also set `podSecurityContext.fsGroup: 65532` and `strategy: {type: Recreate}`, and keep one
# replica.
dataVolume: {}
# This and the following are as in a Deployment.
strategy: {}
podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
topologySpreadConstraints: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
# Containers beside the operator, such as a SQL proxy.
extraContainers: []

## Permissions

serviceAccount:
  create: true
  # Empty is `PREFIX-controller-manager`, or `default` if none is created.
  name: ""
  annotations: {}
rbac:
  # Makes the roles. The one for the Lease is always made.
  create: true
  # Further kinds that targets may collect, such as
  # `[{apiGroups: [networking.k8s.io], resources: [ingresses]}]`.
  extraRead: []
  # In tenant mode, binds `system:auth-delegator`, which secure metrics and the read API need.
  authDelegator: false

## Webhooks

webhooks:
  # See docs/admission.md. With `watchNamespaces`, they are called only for those.
  enabled: true
  # The pods' port. GKE's control plane reaches this one on private nodes; EKS Fargate needs another.
  port: 10250
  # The authority of a certificate of your own, in base64. Its Secret must then exist.
  caBundle: ""
  # With `create: true`, cert-manager issues the certificate. With `create: false`, yours is used if
  # its Secret exists when the pod starts. Otherwise the operator makes and renews its own.
  certManager:
    # The Secret of cert-manager's certificate, or of yours.
    secretName: webhook-server-cert

## Read API

featureGates:
  inventoryHttp:
    # Serves docs/read-api.md, also on the Service `PREFIX-controller-manager`.
    enabled: false
    port: 8082
    # `kubernetes` or `disabled`.
    authMode: kubernetes
    # A Secret with `tls.crt` and `tls.key`. Without one, each pod makes a self-signed certificate.
    tlsSecretName: ""
    # Answers plain HTTP from every address, for a mesh. Otherwise only port-forwards may use it,
    # and the Service's ports have `appProtocol: https`.
    plain: false
service:
  # Ports that inventories name in `spec.httpEndpoint`, for that Service.
  extraPorts: []

## Console

console:
  # Deploys docs/console.md as `PREFIX-console`. Its pods share the operator's image, security
  # contexts, `imagePullSecrets`, `nodeSelector` and `tolerations`.
  enabled: false
  # Several replicas also get a PodDisruptionBudget.
  replicaCount: 2
  # A Secret with `dsn`, for a role that can only read; `session-key`; and `client-secret` if the
  # client has one.
  secretName: ""
  # Empty is `inventory_items`.
  table: ""
  # Empty is `public`.
  schema: ""
  # The console's address in a browser.
  publicUrl: ""
  oidc:
    # The OpenID provider that people sign in with.
    issuer: ""
    # The client that is registered there.
    clientId: ""
    # Empty is `[profile, email]`.
    scopes: []
    # The claim that lists a person's groups. Empty is `groups`.
    groupsClaim: ""
  # How long a session lasts. Empty is `8h`.
  sessionTime: ""
  access:
    # What each group sees, such as `[{groups: [shop-developers], namespaces: [shop]}]`. A change
    # restarts the pods.
    rules: []
  ingress:
    # Makes an Ingress with TLS for the host of `publicUrl`.
    enabled: false
    className: ""
    annotations: {}
    tlsSecretName: ""
  httpRoute:
    # Makes an HTTPRoute for that host.
    enabled: false
    # Attach it to an HTTPS listener.
    parentRefs: []
  # A Secret with which the pods speak TLS. With neither route, this or `behindProxy` is needed.
  tlsSecretName: ""
  # Your word that a proxy speaks TLS to browsers.
  behindProxy: false
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 256Mi}
  # This and the following can add the database's or the provider's authority, or a SQL proxy.
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []
  extraContainers: []

## Metrics

metrics:
  # See docs/metrics.md.
  enabled: true
  # The Service's port follows it.
  bindAddress: ":8443"
  # Serves HTTPS, and only to tokens that RBAC lets get `/metrics`.
  secure: true
  readerRole:
    # Makes the role that may scrape. In tenant mode it needs `rbac.authDelegator`.
    create: true
    # Who may scrape, such as `[{kind: ServiceAccount, name: prometheus, namespace: monitoring}]`.
    extraSubjects: []
  serviceMonitor:
    # It sends the token of the ServiceAccount `PREFIX-scraper`, and does not verify the certificate.
    enabled: false
    interval: 30s
    scrapeTimeout: 10s
    labels: {}
  prometheusRule:
    # Installs the alerts of docs/reference-metrics.md#alerts.
    enabled: false
    labels: {}
    # Rules of your own, in the same group.
    additionalRules: []
  dashboard:
    # Puts the dashboard into a ConfigMap for Grafana's sidecar.
    enabled: false
    labels:
      grafana_dashboard: "1"
