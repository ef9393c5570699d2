---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kollectprofiles.kollect.dev
spec:
  group: kollect.dev
  names:
    kind: KollectProfile
    listKind: KollectProfileList
    plural: kollectprofiles
    shortNames:
    - kprof
    singular: kollectprofile
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.targetGVK.kind
      name: Collects
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Says which values to read from one kind of object. Targets apply it.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          kind:
            description: The kind of resource.
            type: string
          metadata:
            type: object
          spec:
            description: The kind to collect, and the values to read from each object.
            properties:
              attributes:
                description: The values to read from each object. They form the `attributes` of its row.
                items:
                  description: One value to read from each object.
                  properties:
                    fields:
                      description: "For a `list` of maps: the keys of its elements. The attribute then has a database view with a row per element, and tables print a line per element."
                      items:
                        description: One key of the maps in a list attribute.
                        properties:
                          name:
                            description: The key. Unique within the attribute.
                            type: string
                          type:
                            description: "As an attribute's `type`: it types the column, and converts nothing."
                            type: string
                        required:
                        - name
                        type: object
                      type: array
                      x-kubernetes-list-map-keys:
                      - name
                      x-kubernetes-list-type: map
                    name:
                      description: Key of the value in the row. Unique within the profile.
                      type: string
                    optional:
                      description: >-
                        Leaves the attribute out of the row when it has no value or cannot be
                        evaluated, instead of counting the object as failed.
                      type: boolean
                    path:
                      description: "Where the value comes from: a JSONPath such as `{.spec.replicas}`, a CEL expression such as `cel:object.spec.replicas > 1`, or a field of a Helm release such as `helm:release.chartVersion`."
                      type: string
                    type:
                      description: "`string`, `int`, `float`, `bool`, `timestamp`, `list` or `map`. It types the attribute's column in database views. `list` also wraps a lone value in a list; the others convert nothing."
                      type: string
                  required:
                  - name
                  - path
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              export:
                description: Adds a pruned copy of the whole object to each row.
                properties:
                  as:
                    default: resource
                    description: Key of the copy among the row's attributes.
                    type: string
                  dedupeIdentity:
                    description: "Removes the name, namespace and UID from the copy, since the row has them. Default: true."
                    type: boolean
                  include:
                    default: SpecAndStatus
                    description: >-
                      The sections to copy besides `apiVersion` and `kind`. Kinds with no `spec`,
                      such as ConfigMap and Role, need `All`.
                    enum:
                    - MetadataOnly
                    - SpecOnly
                    - StatusOnly
                    - SpecAndStatus
                    - All
                    type: string
                  mode:
                    default: Attributes
                    description: "`Attributes` exports only the attributes. `Resource` adds the copy; on Secrets it needs the annotation `kollect.dev/allow-full-resource-export: \"true\"`."
                    enum:
                    - Attributes
                    - Resource
                    type: string
                  prune:
                    description: What to remove from the copy. Attributes still read the whole object.
                    properties:
                      cel:
                        description: >-
                          CEL predicates run on each map entry with the variables `path` (a JSON
                          pointer), `key`, `value` and `object`. An entry is removed when one of them is true.
                        items:
                          type: string
                        type: array
                      defaults:
                        description: "Removes fields that change without meaning: `managedFields`, `resourceVersion`, `generation`, and kubectl's and Argo CD's bookkeeping annotations. Default: true."
                        type: boolean
                      jsonPaths:
                        description: JSONPaths to remove, such as `$.spec.containers[*].env`.
                        items:
                          type: string
                        type: array
                      jsonPointers:
                        description: JSON pointers (RFC 6901) to remove, such as `/status/conditions`.
                        items:
                          type: string
                        type: array
                      scrubKeys:
                        description: Further keys whose values are redacted, on top of the operator's own list.
                        items:
                          type: string
                        type: array
                    type: object
                type: object
              metrics:
                description: Prometheus series to compute from the attributes.
                items:
                  description: A Prometheus series computed from the rows.
                  properties:
                    labels:
                      description: Names of up to 5 attributes whose values split the series.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: set
                    name:
                      description: Name of the series. Unique within the profile.
                      type: string
                    path:
                      description: Name of the attribute that gives the value.
                      type: string
                  required:
                  - name
                  - path
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              targetGVK:
                description: The kind of object that the profile reads.
                properties:
                  group:
                    description: >-
                      API group, such as `apps`. Leave it out for the core group (Pod, Service,
                      ConfigMap).
                    type: string
                  kind:
                    description: Kind, such as `Deployment`.
                    type: string
                  version:
                    description: API version, such as `v1`. `*` is the version that the server prefers.
                    type: string
                required:
                - version
                - kind
                type: object
            required:
            - targetGVK
            type: object
          status:
            description: What the operator has observed of the profile.
            properties:
              conditions:
                description: >-
                  The profile's state. A fault in a profile also shows on each target that uses
                  it.
                items:
                  description: One aspect of the resource's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and the remedy, for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that this condition describes.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: The cause in one CamelCase word, for programs.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: "Whether it holds: `True`, `False` or `Unknown`."
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect, such as `Ready`.
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kollecttargets.kollect.dev
spec:
  group: kollect.dev
  names:
    kind: KollectTarget
    listKind: KollectTargetList
    plural: kollecttargets
    shortNames:
    - ktgt
    singular: kollecttarget
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.collectedCount
      name: Collected
      type: integer
    - jsonPath: .status.collectedCountUpdatedAt
      name: Updated
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.coverage.state
      name: Coverage
      type: string
    - jsonPath: .status.conditions[?(@.type=="Degraded")].reason
      name: Degraded
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Applies a profile to selected objects, and keeps a row for each. The
          inventories in the same namespace export those rows.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          kind:
            description: The kind of resource.
            type: string
          metadata:
            type: object
          spec:
            description: The profile to apply, and the objects to apply it to.
            properties:
              currentHelmRevisions:
                description: >-
                  Leaves out the past revisions of Helm releases. Of each release it keeps the
                  newest revision and the newest that is deployed, and none once it is uninstalled.
                type: boolean
              excludedKinds:
                description: >-
                  Kinds that no `*` in the profile's `targetGVK` or in a rule matches. They are
                  not listed.
                items:
                  description: A kind at any version. `*` stands for any group or kind.
                  properties:
                    group:
                      description: API group, such as `apps`. Leave it out for the core group.
                      type: string
                    kind:
                      description: Kind, such as `Lease`.
                      type: string
                  required:
                  - kind
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              excludedNamespaces:
                description: >-
                  Never collects from these namespaces, nor from the operator's
                  `--default-excluded-namespaces`.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              includedNamespaces:
                description: >-
                  Collects only from these namespaces. Replaces the operator's
                  `--default-included-namespaces`.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              labelSelector:
                description: Collects only objects with these labels. Ignored when `resourceRules` is set.
                properties:
                  matchExpressions:
                    description: Conditions on labels, all of which must hold.
                    items:
                      description: A condition on one label.
                      properties:
                        key:
                          description: The label's key.
                          type: string
                        operator:
                          description: "`In`, `NotIn`, `Exists` or `DoesNotExist`. `NotIn` also holds when the label is absent."
                          type: string
                        values:
                          description: At least one value for `In` and `NotIn`; none for `Exists` and `DoesNotExist`.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must be present with exactly these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              names:
                description: Collects only objects with these names. Ignored when `resourceRules` is set.
                items:
                  type: string
                type: array
              namespaceExcludeSelector:
                description: >-
                  Never collects from namespaces with these labels. An empty selector excludes
                  them all.
                properties:
                  matchExpressions:
                    description: Conditions on labels, all of which must hold.
                    items:
                      description: A condition on one label.
                      properties:
                        key:
                          description: The label's key.
                          type: string
                        operator:
                          description: "`In`, `NotIn`, `Exists` or `DoesNotExist`. `NotIn` also holds when the label is absent."
                          type: string
                        values:
                          description: At least one value for `In` and `NotIn`; none for `Exists` and `DoesNotExist`.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must be present with exactly these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              namespaceSelector:
                description: >-
                  Collects only from namespaces with these labels. With no namespace filter at
                  all, the target collects from every namespace, not only its own.
                properties:
                  matchExpressions:
                    description: Conditions on labels, all of which must hold.
                    items:
                      description: A condition on one label.
                      properties:
                        key:
                          description: The label's key.
                          type: string
                        operator:
                          description: "`In`, `NotIn`, `Exists` or `DoesNotExist`. `NotIn` also holds when the label is absent."
                          type: string
                        values:
                          description: At least one value for `In` and `NotIn`; none for `Exists` and `DoesNotExist`.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must be present with exactly these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              profileRef:
                description: Name of a KollectProfile in the same namespace.
                type: string
              resourceRules:
                description: Collects the objects that match at least one of these rules.
                items:
                  description: Matches the objects of a kind for which all of its conditions hold.
                  properties:
                    gvk:
                      description: >-
                        The kind to match. If it is not the profile's kind, the profile is applied to
                        it too.
                      properties:
                        group:
                          description: >-
                            API group, such as `apps`. Leave it out for the core group (Pod, Service,
                            ConfigMap).
                          type: string
                        kind:
                          description: Kind, such as `Deployment`.
                          type: string
                        version:
                          description: API version, such as `v1`. `*` is the version that the server prefers.
                          type: string
                      required:
                      - version
                      - kind
                      type: object
                    matchExpressions:
                      description: Conditions on the object's labels, all of which must hold.
                      items:
                        description: A condition on one label.
                        properties:
                          key:
                            description: The label's key.
                            type: string
                          operator:
                            description: "`In`, `NotIn`, `Exists` or `DoesNotExist`. `NotIn` also holds when the label is absent."
                            type: string
                          values:
                            description: At least one value for `In` and `NotIn`; none for `Exists` and `DoesNotExist`.
                            items:
                              type: string
                            type: array
                            x-kubernetes-list-type: atomic
                        required:
                        - key
                        - operator
                        type: object
                      type: array
                    matchLabels:
                      additionalProperties:
                        type: string
                      description: Labels that the object must have, with exactly these values.
                      type: object
                    matchPolicy:
                      description: >-
                        A CEL expression over `object` that must be true, such as `object.spec.replicas
                        > 0`.
                      type: string
                    namespaceSelector:
                      description: Matches only objects in namespaces with these labels.
                      properties:
                        matchExpressions:
                          description: Conditions on labels, all of which must hold.
                          items:
                            description: A condition on one label.
                            properties:
                              key:
                                description: The label's key.
                                type: string
                              operator:
                                description: "`In`, `NotIn`, `Exists` or `DoesNotExist`. `NotIn` also holds when the label is absent."
                                type: string
                              values:
                                description: At least one value for `In` and `NotIn`; none for `Exists` and `DoesNotExist`.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: Labels that must be present with exactly these values.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                  required:
                  - gvk
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              suspend:
                description: Stops collecting. The rows already exported stay as they are.
                type: boolean
              watchMode:
                default: All
                description: "`All` collects every selected object unless it or its namespace has the label `kollect.dev/watch: disabled`. `OptIn` collects only where that label is `enabled`."
                enum:
                - All
                - OptIn
                type: string
            required:
            - profileRef
            type: object
          status:
            description: What the target collects now.
            properties:
              activeResourceRules:
                description: Number of `resourceRules` in use.
                format: int64
                type: integer
              collectedCount:
                description: Number of rows. Absent until the objects have been listed once.
                format: int64
                type: integer
              collectedCountUpdatedAt:
                description: When `collectedCount` last changed.
                format: date-time
                type: string
              conditions:
                description: "`Ready` is true while the target collects all that it selects. `Degraded` appears when it cannot, and says why. `SinkReachable` reports on the sinks that receive its rows."
                items:
                  description: One aspect of the resource's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and the remedy, for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that this condition describes.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: The cause in one CamelCase word, for programs.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: "Whether it holds: `True`, `False` or `Unknown`."
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect, such as `Ready`.
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              coverage:
                description: How far its rows can be trusted. It stays as it is while no operator runs.
                properties:
                  gaps:
                    description: What cannot be read. Past the first 100, one more entry stands for the rest.
                    items:
                      description: A part of a target whose rows may be missing or old.
                      properties:
                        kind:
                          description: The only kind that it concerns.
                          type: string
                        namespace:
                          description: The only namespace that it concerns. Without one it concerns all.
                          type: string
                        reason:
                          description: The cause in one CamelCase word, as in a condition.
                          type: string
                      required:
                      - reason
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  state:
                    description: "`current`, or `partial` if some of it cannot be read, `stale` if it is no longer followed, and `failed` if it was never listed."
                    type: string
                required:
                - state
                type: object
              effectiveNamespaces:
                description: The matched namespaces that scopes allow. These are collected.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              extractionFailures:
                description: >-
                  Number of objects whose attributes cannot be read now. They keep the rows they
                  had.
                format: int64
                type: integer
              forbiddenNamespaces:
                description: The effective namespaces in which RBAC refuses the operator the list.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              lastExtractionError:
                description: Why the latest of those objects failed.
                type: string
              matchedNamespaces:
                description: The namespaces that pass the target's own filters.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              observedGeneration:
                description: The `metadata.generation` that this status describes.
                format: int64
                type: integer
              operator:
                description: >-
                  The settings of the operator that acts on it. `kollect verify` and `explain` go
                  by them.
                properties:
                  allowCrossNamespaceSecrets:
                    description: Its `--allow-cross-namespace-secrets`.
                    type: boolean
                  clusterName:
                    description: Its `--cluster-name`.
                    type: string
                  confineTargets:
                    description: Its `--confine-targets`.
                    type: boolean
                  defaultExcludedNamespaces:
                    description: Its `--default-excluded-namespaces`.
                    items:
                      type: string
                    type: array
                  defaultIncludedNamespaces:
                    description: Its `--default-included-namespaces`.
                    items:
                      type: string
                    type: array
                  maxInventoryRows:
                    description: Its `--max-inventory-rows`.
                    format: int64
                    type: integer
                  maxRowBytes:
                    description: Its `--max-row-bytes`.
                    format: int64
                    type: integer
                  namespace:
                    description: The namespace that the operator runs in.
                    type: string
                  scrubKeys:
                    description: Its `--scrub-keys`.
                    items:
                      type: string
                    type: array
                  teamKeys:
                    description: Its `--team-key`, unless that is the default.
                    items:
                      type: string
                    type: array
                  tenantNamespaces:
                    description: With `--tenant-mode`, the only namespaces that targets collect from.
                    items:
                      type: string
                    type: array
                  watchesAllNamespaces:
                    description: Whether it reads the resources of every namespace.
                    type: boolean
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kollectinventories.kollect.dev
spec:
  group: kollect.dev
  names:
    kind: KollectInventory
    listKind: KollectInventoryList
    plural: kollectinventories
    shortNames:
    - kinv
    singular: kollectinventory
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Synced")].status
      name: Synced
      type: string
    - jsonPath: .status.itemCount
      name: Items
      type: integer
    - jsonPath: .status.lastExportTime
      name: Last-Export
      type: date
    - jsonPath: .status.conditions[?(@.type=="Degraded")].reason
      name: Degraded
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Exports the rows of the targets in its namespace to sinks, and keeps them up to
          date.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          kind:
            description: The kind of resource.
            type: string
          metadata:
            type: object
          spec:
            description: "The targets whose rows to export, and the sinks to export them to: at most 20 in all."
            properties:
              cluster:
                description: "Names this cluster in rows, paths and messages, so that several clusters can share a sink. A sink's own `cluster` wins. Default: the operator's `--cluster-name`."
                type: string
              databaseSinkRefs:
                description: The KollectDatabaseSinks in this namespace to export to.
                items:
                  description: "A sink: either its name alone, or an object with `name` and settings for this inventory."
                  properties:
                    exportMinInterval:
                      description: >-
                        How often this sink is checked and repaired while nothing changes, from `0s`
                        (never) to `24h`. Overrides the sink's and the inventory's `exportMinInterval`.
                      type: string
                    maxExportBytes:
                      description: >-
                        Splits a document or message larger than this many bytes into parts. Database
                        rows are never split. At most the operator's `--max-export-bytes`.
                      format: int64
                      type: integer
                    name:
                      description: Name of the sink.
                      type: string
                    namespace:
                      description: >-
                        Namespace of the sink. Only a KollectClusterInventory may set it, and there it
                        defaults to `sinkNamespace`.
                      type: string
                  required:
                  - name
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              deletionPolicy:
                description: >-
                  What happens to the exported data when this inventory is deleted. `Delete` (the
                  default) removes it from the sinks; `Retain` leaves it.
                enum:
                - Delete
                - Retain
                type: string
              eventSinkRefs:
                description: The KollectEventSinks in this namespace to export to.
                items:
                  description: "A sink: either its name alone, or an object with `name` and settings for this inventory."
                  properties:
                    exportMinInterval:
                      description: >-
                        How often this sink is checked and repaired while nothing changes, from `0s`
                        (never) to `24h`. Overrides the sink's and the inventory's `exportMinInterval`.
                      type: string
                    maxExportBytes:
                      description: >-
                        Splits a document or message larger than this many bytes into parts. Database
                        rows are never split. At most the operator's `--max-export-bytes`.
                      format: int64
                      type: integer
                    name:
                      description: Name of the sink.
                      type: string
                    namespace:
                      description: >-
                        Namespace of the sink. Only a KollectClusterInventory may set it, and there it
                        defaults to `sinkNamespace`.
                      type: string
                  required:
                  - name
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              exportMinInterval:
                default: 30s
                description: >-
                  How often each sink is checked and repaired while nothing changes, from `0s`
                  (never) to `24h`. It never delays a change. A sink or a sink reference may override
                  it.
                type: string
              httpEndpoint:
                description: Serves this inventory's rows over HTTP.
                properties:
                  enabled:
                    description: >-
                      Serves the rows on `port`, under the same authentication as the operator's read
                      API.
                    type: boolean
                  port:
                    description: "The port to listen on. Inventories may share one. Default: 8082."
                    format: int32
                    maximum: 65535
                    minimum: 1
                    type: integer
                type: object
              maxExportBytes:
                description: >-
                  The largest export in bytes, as JSON; see `oversize`. The default and the
                  maximum is the operator's `--max-export-bytes`.
                format: int64
                type: integer
              oversize:
                description: "`Fail` refuses an export larger than `maxExportBytes`, or larger than 1 MiB to a sink that is not a bucket. `Allow` lifts both limits. Default: the operator's `--default-oversize`, which is `Fail` unless set."
                enum:
                - Fail
                - Allow
                type: string
              snapshotSinkRefs:
                description: The KollectSnapshotSinks in this namespace to export to.
                items:
                  description: "A sink: either its name alone, or an object with `name` and settings for this inventory."
                  properties:
                    exportMinInterval:
                      description: >-
                        How often this sink is checked and repaired while nothing changes, from `0s`
                        (never) to `24h`. Overrides the sink's and the inventory's `exportMinInterval`.
                      type: string
                    maxExportBytes:
                      description: >-
                        Splits a document or message larger than this many bytes into parts. Database
                        rows are never split. At most the operator's `--max-export-bytes`.
                      format: int64
                      type: integer
                    name:
                      description: Name of the sink.
                      type: string
                    namespace:
                      description: >-
                        Namespace of the sink. Only a KollectClusterInventory may set it, and there it
                        defaults to `sinkNamespace`.
                      type: string
                  required:
                  - name
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              suspend:
                description: Stops exporting. What was exported stays.
                type: boolean
              targetRefs:
                description: >-
                  Names of the KollectTargets in this namespace whose rows to export. With
                  neither this nor `targetSelector`, all of them.
                items:
                  type: string
                type: array
              targetSelector:
                description: Selects those targets by their labels. Ignored when `targetRefs` is set.
                properties:
                  matchExpressions:
                    description: Conditions on labels, all of which must hold.
                    items:
                      description: A condition on one label.
                      properties:
                        key:
                          description: The label's key.
                          type: string
                        operator:
                          description: "`In`, `NotIn`, `Exists` or `DoesNotExist`. `NotIn` also holds when the label is absent."
                          type: string
                        values:
                          description: At least one value for `In` and `NotIn`; none for `Exists` and `DoesNotExist`.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must be present with exactly these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
            type: object
          status:
            description: What the inventory has exported.
            properties:
              conditions:
                description: "`Ready` is true once the inventory exports. `Synced` is true while every sink is up to date. `Degraded` appears when exporting is blocked or fails, and says why."
                items:
                  description: One aspect of the resource's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and the remedy, for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that this condition describes.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: The cause in one CamelCase word, for programs.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: "Whether it holds: `True`, `False` or `Unknown`."
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect, such as `Ready`.
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              itemCount:
                description: Number of rows.
                format: int64
                type: integer
              lastExportTime:
                description: When an export to any sink last succeeded.
                format: date-time
                type: string
              observedGeneration:
                description: The `metadata.generation` that this status describes.
                format: int64
                type: integer
              operator:
                description: >-
                  The settings of the operator that acts on it. `kollect verify` and `explain` go
                  by them.
                properties:
                  allowCrossNamespaceSecrets:
                    description: Its `--allow-cross-namespace-secrets`.
                    type: boolean
                  clusterName:
                    description: Its `--cluster-name`.
                    type: string
                  confineTargets:
                    description: Its `--confine-targets`.
                    type: boolean
                  defaultExcludedNamespaces:
                    description: Its `--default-excluded-namespaces`.
                    items:
                      type: string
                    type: array
                  defaultIncludedNamespaces:
                    description: Its `--default-included-namespaces`.
                    items:
                      type: string
                    type: array
                  maxInventoryRows:
                    description: Its `--max-inventory-rows`.
                    format: int64
                    type: integer
                  maxRowBytes:
                    description: Its `--max-row-bytes`.
                    format: int64
                    type: integer
                  namespace:
                    description: The namespace that the operator runs in.
                    type: string
                  scrubKeys:
                    description: Its `--scrub-keys`.
                    items:
                      type: string
                    type: array
                  teamKeys:
                    description: Its `--team-key`, unless that is the default.
                    items:
                      type: string
                    type: array
                  tenantNamespaces:
                    description: With `--tenant-mode`, the only namespaces that targets collect from.
                    items:
                      type: string
                    type: array
                  watchesAllNamespaces:
                    description: Whether it reads the resources of every namespace.
                    type: boolean
                type: object
              sinkExports:
                description: The state of each sink.
                items:
                  description: The state of one of the inventory's sinks.
                  properties:
                    conditions:
                      description: "`Synced` says whether this sink is up to date, and if not, why."
                      items:
                        description: One aspect of the resource's state.
                        properties:
                          lastTransitionTime:
                            description: When `status` last changed.
                            format: date-time
                            type: string
                          message:
                            description: The cause and the remedy, for people.
                            maxLength: 32768
                            type: string
                          observedGeneration:
                            description: The `metadata.generation` that this condition describes.
                            format: int64
                            minimum: 0
                            type: integer
                          reason:
                            description: The cause in one CamelCase word, for programs.
                            maxLength: 1024
                            minLength: 1
                            pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                            type: string
                          status:
                            description: "Whether it holds: `True`, `False` or `Unknown`."
                            enum:
                            - "True"
                            - "False"
                            - Unknown
                            type: string
                          type:
                            description: The aspect, such as `Ready`.
                            maxLength: 316
                            pattern: >-
                              ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                            type: string
                        required:
                        - type
                        - status
                        - reason
                        - message
                        - lastTransitionTime
                        type: object
                      type: array
                      x-kubernetes-list-map-keys:
                      - type
                      x-kubernetes-list-type: map
                    lastChecksum:
                      description: SHA-256 checksum of that export.
                      type: string
                    lastExportTime:
                      description: When an export to this sink last succeeded.
                      format: date-time
                      type: string
                    name:
                      description: The sink's family and name, such as `snapshot/git` or `database/postgres`.
                      type: string
                    namespace:
                      description: The sink's namespace. Set only on a KollectClusterInventory.
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kollectsnapshotsinks.kollect.dev
spec:
  group: kollect.dev
  names:
    kind: KollectSnapshotSink
    listKind: KollectSnapshotSinkList
    plural: kollectsnapshotsinks
    shortNames:
    - ksnap
    singular: kollectsnapshotsink
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .status.conditions[?(@.type=="ConnectionVerified")].status
      name: Verified
      type: string
    - jsonPath: .status.conditions[?(@.type=="Degraded")].reason
      name: Degraded
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A Git repository or a bucket that holds an inventory's current rows as files.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          kind:
            description: The kind of resource.
            type: string
          metadata:
            type: object
          spec:
            description: The repository, bucket or receiver, and how to write to it.
            properties:
              batchWindow:
                description: "How long to gather changes, counted from the first, before writing them together. At most `1h`. Default: `20ms` for databases and change streams, `2s` for whole snapshots, `60s` for BigQuery. Without it, the `git` sinks that write to one branch of a server also share six pushes a minute."
                type: string
              cluster:
                description: "Names this cluster in rows, paths and messages, so that several clusters can share the destination. Default: the inventory's `cluster`, else the operator's `--cluster-name`."
                type: string
              connectionTest:
                description: "Tests the connection whenever the sink changes, and reports the result as the condition `ConnectionVerified`. Default: true."
                type: boolean
              deletionPolicy:
                description: "`Retain` leaves what this sink holds when an inventory is deleted. With `Delete`, the default, the inventory's own `deletionPolicy` decides."
                enum:
                - Delete
                - Retain
                type: string
              endpoint:
                description: "Where to write: the URL of a Git remote, an HTTP receiver or a NATS server, or a bucket as `s3://bucket/prefix`, `gs://bucket/prefix` or `https://account.blob.core.windows.net/container/prefix`. For BigQuery it replaces `https://bigquery.googleapis.com`. Other databases and Kafka take their address from their own block."
                type: string
              exportMinInterval:
                description: >-
                  How often the sink is checked and repaired while nothing changes, from `0s`
                  (never) to `24h`. It never delays a change. Overrides the inventory's.
                type: string
              git:
                description: Branch, login and commits, for `git` and `gitlab`.
                properties:
                  auth:
                    description: How to log in to the remote.
                    properties:
                      secretRef:
                        description: "The Secret to use in place of the sink's `secretRef`. For HTTP(S): `token` or `password`, and optionally `username`; or a GitHub App's `githubAppID` and `githubAppPrivateKey`. For SSH: `ssh-privatekey` (or `identity` or `id_rsa`) and `known_hosts`."
                        properties:
                          name:
                            description: Name of the Secret.
                            type: string
                          namespace:
                            description: >-
                              Namespace of the Secret; by default the sink's. A Secret in another namespace
                              must list the sink's namespace in its annotation `kollect.dev/allowed-namespaces`,
                              unless the operator runs with `--allow-cross-namespace-secrets`.
                            type: string
                        required:
                        - name
                        type: object
                      type:
                        description: "`token` for an HTTP(S) endpoint, `ssh` for an SSH one."
                        enum:
                        - token
                        - ssh
                        type: string
                    type: object
                  author:
                    description: The author and committer.
                    properties:
                      email:
                        description: "The author's email address. Default: `kollect@kollect.dev`."
                        type: string
                      name:
                        description: "The author's name. Default: `kollect`."
                        type: string
                    type: object
                  branch:
                    description: "The branch to push to, created if missing. Default: the endpoint's `#branch=NAME`, else `main`."
                    type: string
                  cloneDepth:
                    description: "How many commits of history to fetch. Default: 1."
                    format: int32
                    minimum: 1
                    type: integer
                  commitBody:
                    description: "Body of each commit, with the placeholders of `commitMessage`. Default: up to 50 of the changed rows."
                    type: string
                  commitMessage:
                    description: "Subject of each commit. Default: `chore({cluster}/{namespace}/{name}): export {itemCount} items @ {checksumShort}`, or for `gitlab` `kollect: export inventory`. It also takes `{checksum}`, `{generation}`, `{exportedAt}`, `{sink}` and `{path}`."
                    type: string
                  commitTrailers:
                    description: Lines to end each commit message with, with the placeholders of `commitMessage`.
                    items:
                      type: string
                    type: array
                  engine:
                    description: "Both values mean the same: Kollect runs the `git` program."
                    enum:
                    - go-git
                    - cli
                    type: string
                  forceBasicAuth:
                    description: "Changes nothing: Kollect always sends HTTP Basic credentials with the first request."
                    type: boolean
                  prune:
                    description: >-
                      With `{generation}` in `pathTemplate`, deletes the documents of earlier
                      generations. The sink's other stale files are always deleted, and others' files never.
                    type: boolean
                  pushPolicy:
                    description: "`Commit` (the default) redoes a rejected push on the new tip of the branch. `ForcePush` forces it, which erases commits that others pushed meanwhile."
                    enum:
                    - Commit
                    - ForcePush
                    type: string
                  signingKeySecretRef:
                    description: >-
                      A Secret with an SSH key that signs every commit, under `ssh-privatekey` and
                      without a passphrase.
                    properties:
                      name:
                        description: Name of the Secret.
                        type: string
                      namespace:
                        description: >-
                          Namespace of the Secret; by default the sink's. A Secret in another namespace
                          must list the sink's namespace in its annotation `kollect.dev/allowed-namespaces`,
                          unless the operator runs with `--allow-cross-namespace-secrets`.
                        type: string
                    required:
                    - name
                    type: object
                type: object
              gitlab:
                description: Merge requests, for `gitlab`.
                properties:
                  mergeRequest:
                    description: Proposes exports as merge requests.
                    properties:
                      autoMerge:
                        description: Merges the request once its pipeline succeeds.
                        type: boolean
                      branchPrefix:
                        description: "The start of the inventory's branch, `PREFIX/CLUSTER/NAMESPACE/NAME`. Two sinks that propose one inventory in one project need different ones. Default: `kollect`."
                        type: string
                      mode:
                        description: "`direct` (the default) pushes to the branch, and needs only the scope `write_repository`. `merge_request` pushes to a branch of the inventory's own and opens a merge request for it."
                        enum:
                        - direct
                        - merge_request
                        type: string
                      targetBranch:
                        description: The branch to merge into. Mode `merge_request` needs it, and it must exist.
                        type: string
                      titleTemplate:
                        description: "Title of the merge request. Default: `kollect inventory export: {namespace}/{name}`, with ` ({cluster})` after it if there is a cluster label."
                        type: string
                    type: object
                type: object
              http:
                description: The request method, for `http`.
                properties:
                  method:
                    description: "The request method: `POST` (the default), `PUT` or `PATCH`."
                    type: string
                type: object
              layout:
                description: How rows are laid out as files. Only for `git` and `gitlab`.
                properties:
                  content:
                    default: item
                    description: "What a row's file holds: the whole row (`item`), only its `attributes`, or the copy of the object (`manifest`), which needs a profile with `export.mode: Resource`."
                    enum:
                    - item
                    - attributes
                    - manifest
                    type: string
                  filename:
                    description: How values are turned into file names.
                    properties:
                      groupInPath:
                        description: "`never` leaves `{group}` empty. With `auto` (the default) and `always` it is the object's API group."
                        enum:
                        - auto
                        - always
                        - never
                        type: string
                      lowercaseKind:
                        description: "Writes `{kind}` in lower case. Default: true."
                        type: boolean
                      maxSegmentLength:
                        description: "The most bytes that one value may take in a path. A longer one is cut, and ends in a hash. Default: 63."
                        format: int32
                        minimum: 1
                        type: integer
                    type: object
                  index:
                    description: The index file of mode `split`.
                    properties:
                      enabled:
                        description: "Writes the index. Default: true."
                        type: boolean
                      pathTemplate:
                        description: >-
                          Path of the index, with the placeholders and the default of the sink's
                          `pathTemplate`.
                        type: string
                    type: object
                  mode:
                    default: document
                    description: "`document` writes one file at the sink's `pathTemplate`. `perResource` writes a file per row, and deletes it when the row goes. `split` adds an index to `perResource`."
                    enum:
                    - document
                    - perResource
                    - split
                    type: string
                  pathTemplate:
                    description: "Path of each row's file. Default: `{cluster}/{sourceNamespace}/{kind}/{sourceName}{extension}`. It also takes `{group}`, `{uid}`, `{targetNamespace}`, `{targetName}`, and the inventory's `{namespace}`, `{name}` and `{generation}`. In their values, `/`, `\\`, `:` and `..` become `-`."
                    type: string
                type: object
              objectStore:
                description: The format of objects, for `s3`, `gcs` and `azureblob`.
                properties:
                  format:
                    description: "`json` (the default) or `parquet`. `serialization.format` overrides it."
                    enum:
                    - json
                    - parquet
                    type: string
                  hotAttributes:
                    description: "The attributes that get a Parquet or CSV column of their own. Default: `image` and `version`."
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              options:
                additionalProperties:
                  type: string
                description: "Further settings of the backend, by name. For `postgres` they are server settings, such as `statement_timeout`. Buckets take `storageClass`; `s3` and `gcs` also `region`; and `s3` also `serverSideEncryption`, `kmsKeyId` and `conditionalWrites`. Credentials are refused here: put them in a Secret."
                type: object
              pathTemplate:
                description: "Path of the file or object that a snapshot sink writes. Default: `inventory/{namespace}/{name}{extension}`. It must contain the inventory's `{namespace}` and `{name}`, and also takes `{cluster}` and `{generation}`."
                type: string
              provisioning:
                description: Whether Kollect creates the destination.
                properties:
                  mode:
                    description: "`ensure` (the default) creates the table, collection, stream or branch if it is missing, but never a bucket or topic. `existing` creates nothing and fails if it is missing."
                    enum:
                    - ensure
                    - existing
                    type: string
                  naming:
                    description: Derives the destination's name from the inventory.
                    properties:
                      template:
                        description: >-
                          The name of each inventory's table or collection, in place of the one in the
                          backend's block. It must contain `{namespace}` and `{name}`, and also takes
                          `{cluster}`. A `-` in their values becomes `_`. Only for databases.
                        type: string
                    type: object
                type: object
              secretRef:
                description: >-
                  The Secret with the credentials. A Secret named in the backend's own block
                  replaces it, and databases use only that one.
                properties:
                  name:
                    description: Name of the Secret.
                    type: string
                  namespace:
                    description: >-
                      Namespace of the Secret; by default the sink's. A Secret in another namespace
                      must list the sink's namespace in its annotation `kollect.dev/allowed-namespaces`,
                      unless the operator runs with `--allow-cross-namespace-secrets`.
                    type: string
                required:
                - name
                type: object
              serialization:
                description: How exports are encoded.
                properties:
                  compression:
                    description: "Compresses what is written, where the backend can. Default: `none`."
                    enum:
                    - none
                    - gzip
                    - snappy
                    - zstd
                    type: string
                  format:
                    description: "`git` and `gitlab` write `yaml` (their default), `json` or `ndjson`. `s3`, `gcs` and `azureblob` write `json` (their default), `ndjson`, `csv` or `parquet`. `http` sends `json` (its default) or `ndjson`. All other types write `json`."
                    enum:
                    - json
                    - yaml
                    - parquet
                    - csv
                    - ndjson
                    type: string
                type: object
              tls:
                description: Which servers to trust, and the client certificate to show them.
                properties:
                  caBundle:
                    description: "Base64 of the PEM certificates of the authorities to trust. Default: the system's."
                    format: byte
                    type: string
                  caSecretRef:
                    description: >-
                      A Secret with those certificates under `tls.crt`, `ca.crt`, `ca.pem` or
                      `ca-DATE.crt`.
                    properties:
                      name:
                        description: Name of the Secret.
                        type: string
                      namespace:
                        description: >-
                          Namespace of the Secret; by default the sink's. A Secret in another namespace
                          must list the sink's namespace in its annotation `kollect.dev/allowed-namespaces`,
                          unless the operator runs with `--allow-cross-namespace-secrets`.
                        type: string
                    required:
                    - name
                    type: object
                  clientSecretRef:
                    description: >-
                      A Secret with a client certificate under `tls.crt` and its key under `tls.key`,
                      or under `user.crt` and `user.key`.
                    properties:
                      name:
                        description: Name of the Secret.
                        type: string
                      namespace:
                        description: >-
                          Namespace of the Secret; by default the sink's. A Secret in another namespace
                          must list the sink's namespace in its annotation `kollect.dev/allowed-namespaces`,
                          unless the operator runs with `--allow-cross-namespace-secrets`.
                        type: string
                    required:
                    - name
                    type: object
                  insecureSkipVerify:
                    description: >-
                      Accepts any server certificate and any SSH host key, so that whoever can
                      intercept the connection can read the credentials and the data.
                    type: boolean
                type: object
              type:
                description: The backend.
                enum:
                - git
                - gitlab
                - s3
                - gcs
                - azureblob
                - http
                type: string
            required:
            - type
            type: object
          status:
            description: What the operator has observed of the sink.
            properties:
              conditions:
                description: "`ConnectionVerified` is the result of the latest connection test. `Degraded` appears when the sink cannot be used, and says why. `TLSInsecure` appears when verification is off."
                items:
                  description: One aspect of the resource's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and the remedy, for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that this condition describes.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: The cause in one CamelCase word, for programs.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: "Whether it holds: `True`, `False` or `Unknown`."
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect, such as `Ready`.
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              operator:
                description: >-
                  The settings of the operator that acts on it. `kollect verify` and `explain` go
                  by them.
                properties:
                  allowCrossNamespaceSecrets:
                    description: Its `--allow-cross-namespace-secrets`.
                    type: boolean
                  clusterName:
                    description: Its `--cluster-name`.
                    type: string
                  confineTargets:
                    description: Its `--confine-targets`.
                    type: boolean
                  defaultExcludedNamespaces:
                    description: Its `--default-excluded-namespaces`.
                    items:
                      type: string
                    type: array
                  defaultIncludedNamespaces:
                    description: Its `--default-included-namespaces`.
                    items:
                      type: string
                    type: array
                  maxInventoryRows:
                    description: Its `--max-inventory-rows`.
                    format: int64
                    type: integer
                  maxRowBytes:
                    description: Its `--max-row-bytes`.
                    format: int64
                    type: integer
                  namespace:
                    description: The namespace that the operator runs in.
                    type: string
                  scrubKeys:
                    description: Its `--scrub-keys`.
                    items:
                      type: string
                    type: array
                  teamKeys:
                    description: Its `--team-key`, unless that is the default.
                    items:
                      type: string
                    type: array
                  tenantNamespaces:
                    description: With `--tenant-mode`, the only namespaces that targets collect from.
                    items:
                      type: string
                    type: array
                  watchesAllNamespaces:
                    description: Whether it reads the resources of every namespace.
                    type: boolean
                type: object
              preview:
                description: "What the sink would write for a made-up inventory. Present while the sink has the annotation `kollect.dev/preview: \"true\"`; the backend is not contacted."
                properties:
                  git:
                    description: The commit, for `git` and `gitlab`.
                    properties:
                      sampleCommitBody:
                        description: The commit's body.
                        type: string
                      sampleCommitSubject:
                        description: The commit's subject.
                        type: string
                    type: object
                  inputSampleSource:
                    description: "Where the sample rows come from: `synthetic`."
                    type: string
                  kafka:
                    description: The topic, for `kafka`.
                    properties:
                      topic:
                        description: Name of the topic.
                        type: string
                    type: object
                  layout:
                    description: The files, for `git` and `gitlab`.
                    properties:
                      content:
                        description: What each file holds.
                        type: string
                      mode:
                        description: The layout mode in effect.
                        type: string
                      prune:
                        description: Whether the files of removed rows are deleted.
                        type: boolean
                      samplePaths:
                        description: The first few paths.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  mongodb:
                    description: The index, for `mongodb`.
                    properties:
                      expectedIndexKeys:
                        description: The fields of the unique index.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  objectPath:
                    description: Path of the document or object.
                    type: string
                  postgres:
                    description: The table, for `postgres`.
                    properties:
                      expectedDDL:
                        description: The statement that creates the table.
                        type: string
                    type: object
                  provisioningMode:
                    description: The provisioning mode in effect.
                    type: string
                  renderedAt:
                    description: When the preview was made.
                    format: date-time
                    type: string
                  serializationFormat:
                    description: The format in effect.
                    type: string
                  warnings:
                    description: Settings that deserve a second look.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kollectdatabasesinks.kollect.dev
spec:
  group: kollect.dev
  names:
    kind: KollectDatabaseSink
    listKind: KollectDatabaseSinkList
    plural: kollectdatabasesinks
    shortNames:
    - kdb
    singular: kollectdatabasesink
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .status.conditions[?(@.type=="ConnectionVerified")].status
      name: Verified
      type: string
    - jsonPath: .status.conditions[?(@.type=="Degraded")].reason
      name: Degraded
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A table or a collection that holds one record for each row of an inventory.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          kind:
            description: The kind of resource.
            type: string
          metadata:
            type: object
          spec:
            description: The table or collection, and how to write to it.
            properties:
              batchWindow:
                description: "How long to gather changes, counted from the first, before writing them together. At most `1h`. Default: `20ms` for databases and change streams, `2s` for whole snapshots, `60s` for BigQuery. Without it, the `git` sinks that write to one branch of a server also share six pushes a minute."
                type: string
              bigquery:
                description: The dataset and table, for `bigquery`.
                properties:
                  dataset:
                    description: ID of the dataset, which must exist.
                    type: string
                  location:
                    description: "Where jobs run, such as `EU`. Default: the table's location."
                    type: string
                  project:
                    description: ID of the Google Cloud project, which is billed for the jobs.
                    type: string
                  secretRef:
                    description: "A Secret with a service account key under `credentials.json`. Default: the operator's Application Default Credentials."
                    properties:
                      name:
                        description: Name of the Secret.
                        type: string
                      namespace:
                        description: >-
                          Namespace of the Secret; by default the sink's. A Secret in another namespace
                          must list the sink's namespace in its annotation `kollect.dev/allowed-namespaces`,
                          unless the operator runs with `--allow-cross-namespace-secrets`.
                        type: string
                    required:
                    - name
                    type: object
                  table:
                    description: Name of the table.
                    type: string
                required:
                - project
                - dataset
                - table
                type: object
              cluster:
                description: "Names this cluster in rows, paths and messages, so that several clusters can share the destination. Default: the inventory's `cluster`, else the operator's `--cluster-name`."
                type: string
              connectionTest:
                description: "Tests the connection whenever the sink changes, and reports the result as the condition `ConnectionVerified`. Default: true."
                type: boolean
              deletionPolicy:
                description: "`Retain` leaves what this sink holds when an inventory is deleted. With `Delete`, the default, the inventory's own `deletionPolicy` decides."
                enum:
                - Delete
                - Retain
                type: string
              endpoint:
                description: "Where to write: the URL of a Git remote, an HTTP receiver or a NATS server, or a bucket as `s3://bucket/prefix`, `gs://bucket/prefix` or `https://account.blob.core.windows.net/container/prefix`. For BigQuery it replaces `https://bigquery.googleapis.com`. Other databases and Kafka take their address from their own block."
                type: string
              exportMinInterval:
                description: >-
                  How often the sink is checked and repaired while nothing changes, from `0s`
                  (never) to `24h`. It never delays a change. Overrides the inventory's.
                type: string
              history:
                description: Keeps past versions of rows. Only for `postgres` and `sqlite`.
                properties:
                  enabled:
                    description: >-
                      Keeps every exported version of each row in `<table>_history`, with
                      `valid_from` and `valid_to`.
                    type: boolean
                  retention:
                    description: "How long to keep a version after it was replaced or deleted, such as `720h` for 30 days. Default: for ever."
                    type: string
                type: object
              layout:
                description: How rows are laid out as files. Only for `git` and `gitlab`.
                properties:
                  content:
                    default: item
                    description: "What a row's file holds: the whole row (`item`), only its `attributes`, or the copy of the object (`manifest`), which needs a profile with `export.mode: Resource`."
                    enum:
                    - item
                    - attributes
                    - manifest
                    type: string
                  filename:
                    description: How values are turned into file names.
                    properties:
                      groupInPath:
                        description: "`never` leaves `{group}` empty. With `auto` (the default) and `always` it is the object's API group."
                        enum:
                        - auto
                        - always
                        - never
                        type: string
                      lowercaseKind:
                        description: "Writes `{kind}` in lower case. Default: true."
                        type: boolean
                      maxSegmentLength:
                        description: "The most bytes that one value may take in a path. A longer one is cut, and ends in a hash. Default: 63."
                        format: int32
                        minimum: 1
                        type: integer
                    type: object
                  index:
                    description: The index file of mode `split`.
                    properties:
                      enabled:
                        description: "Writes the index. Default: true."
                        type: boolean
                      pathTemplate:
                        description: >-
                          Path of the index, with the placeholders and the default of the sink's
                          `pathTemplate`.
                        type: string
                    type: object
                  mode:
                    default: document
                    description: "`document` writes one file at the sink's `pathTemplate`. `perResource` writes a file per row, and deletes it when the row goes. `split` adds an index to `perResource`."
                    enum:
                    - document
                    - perResource
                    - split
                    type: string
                  pathTemplate:
                    description: "Path of each row's file. Default: `{cluster}/{sourceNamespace}/{kind}/{sourceName}{extension}`. It also takes `{group}`, `{uid}`, `{targetNamespace}`, `{targetName}`, and the inventory's `{namespace}`, `{name}` and `{generation}`. In their values, `/`, `\\`, `:` and `..` become `-`."
                    type: string
                type: object
              mongodb:
                description: The server and collection, for `mongodb`.
                properties:
                  collection:
                    description: Name of the collection.
                    type: string
                  database:
                    description: Name of the database. One in the URI only says where to log in.
                    type: string
                  databaseRef:
                    description: >-
                      A Secret with the connection URI under `uri`, `url`, `connectionString` or
                      `MONGODB_URI`.
                    properties:
                      name:
                        description: Name of the Secret.
                        type: string
                      namespace:
                        description: >-
                          Namespace of the Secret; by default the sink's. A Secret in another namespace
                          must list the sink's namespace in its annotation `kollect.dev/allowed-namespaces`,
                          unless the operator runs with `--allow-cross-namespace-secrets`.
                        type: string
                    required:
                    - name
                    type: object
                required:
                - databaseRef
                - database
                - collection
                type: object
              options:
                additionalProperties:
                  type: string
                description: "Further settings of the backend, by name. For `postgres` they are server settings, such as `statement_timeout`. Buckets take `storageClass`; `s3` and `gcs` also `region`; and `s3` also `serverSideEncryption`, `kmsKeyId` and `conditionalWrites`. Credentials are refused here: put them in a Secret."
                type: object
              pathTemplate:
                description: "Path of the file or object that a snapshot sink writes. Default: `inventory/{namespace}/{name}{extension}`. It must contain the inventory's `{namespace}` and `{name}`, and also takes `{cluster}` and `{generation}`."
                type: string
              postgres:
                description: The server and table, for `postgres`.
                properties:
                  databaseRef:
                    description: >-
                      A Secret with the connection string, as a URL or as keywords, under `dsn`,
                      `url`, `connectionString` or `DATABASE_URL`; or under `fqdn-uri` or `uri`, as
                      CloudNativePG writes it.
                    properties:
                      name:
                        description: Name of the Secret.
                        type: string
                      namespace:
                        description: >-
                          Namespace of the Secret; by default the sink's. A Secret in another namespace
                          must list the sink's namespace in its annotation `kollect.dev/allowed-namespaces`,
                          unless the operator runs with `--allow-cross-namespace-secrets`.
                        type: string
                    required:
                    - name
                    type: object
                  schema:
                    description: "The table's schema, which must exist. Letter case matters. Default: `public`."
                    type: string
                  table:
                    description: Name of the table. Letter case matters.
                    type: string
                required:
                - databaseRef
                - table
                type: object
              provisioning:
                description: Whether Kollect creates the destination.
                properties:
                  mode:
                    description: "`ensure` (the default) creates the table, collection, stream or branch if it is missing, but never a bucket or topic. `existing` creates nothing and fails if it is missing."
                    enum:
                    - ensure
                    - existing
                    type: string
                  naming:
                    description: Derives the destination's name from the inventory.
                    properties:
                      template:
                        description: >-
                          The name of each inventory's table or collection, in place of the one in the
                          backend's block. It must contain `{namespace}` and `{name}`, and also takes
                          `{cluster}`. A `-` in their values becomes `_`. Only for databases.
                        type: string
                    type: object
                type: object
              secretRef:
                description: >-
                  The Secret with the credentials. A Secret named in the backend's own block
                  replaces it, and databases use only that one.
                properties:
                  name:
                    description: Name of the Secret.
                    type: string
                  namespace:
                    description: >-
                      Namespace of the Secret; by default the sink's. A Secret in another namespace
                      must list the sink's namespace in its annotation `kollect.dev/allowed-namespaces`,
                      unless the operator runs with `--allow-cross-namespace-secrets`.
                    type: string
                required:
                - name
                type: object
              serialization:
                description: How exports are encoded.
                properties:
                  compression:
                    description: "Compresses what is written, where the backend can. Default: `none`."
                    enum:
                    - none
                    - gzip
                    - snappy
                    - zstd
                    type: string
                  format:
                    description: "`git` and `gitlab` write `yaml` (their default), `json` or `ndjson`. `s3`, `gcs` and `azureblob` write `json` (their default), `ndjson`, `csv` or `parquet`. `http` sends `json` (its default) or `ndjson`. All other types write `json`."
                    enum:
                    - json
                    - yaml
                    - parquet
                    - csv
                    - ndjson
                    type: string
                type: object
              sqlite:
                description: The file and table, for `sqlite`.
                properties:
                  path:
                    description: >-
                      The database file. The operator keeps it under `--data-dir`, in a folder named
                      after the sink's namespace, so it must be relative and without `..`. On the
                      command line it is relative to the working directory.
                    type: string
                  table:
                    description: "Name of the table. Default: `inventory_items`."
                    type: string
                required:
                - path
                type: object
              tls:
                description: Which servers to trust, and the client certificate to show them.
                properties:
                  caBundle:
                    description: "Base64 of the PEM certificates of the authorities to trust. Default: the system's."
                    format: byte
                    type: string
                  caSecretRef:
                    description: >-
                      A Secret with those certificates under `tls.crt`, `ca.crt`, `ca.pem` or
                      `ca-DATE.crt`.
                    properties:
                      name:
                        description: Name of the Secret.
                        type: string
                      namespace:
                        description: >-
                          Namespace of the Secret; by default the sink's. A Secret in another namespace
                          must list the sink's namespace in its annotation `kollect.dev/allowed-namespaces`,
                          unless the operator runs with `--allow-cross-namespace-secrets`.
                        type: string
                    required:
                    - name
                    type: object
                  clientSecretRef:
                    description: >-
                      A Secret with a client certificate under `tls.crt` and its key under `tls.key`,
                      or under `user.crt` and `user.key`.
                    properties:
                      name:
                        description: Name of the Secret.
                        type: string
                      namespace:
                        description: >-
                          Namespace of the Secret; by default the sink's. A Secret in another namespace
                          must list the sink's namespace in its annotation `kollect.dev/allowed-namespaces`,
                          unless the operator runs with `--allow-cross-namespace-secrets`.
                        type: string
                    required:
                    - name
                    type: object
                  insecureSkipVerify:
                    description: >-
                      Accepts any server certificate and any SSH host key, so that whoever can
                      intercept the connection can read the credentials and the data.
                    type: boolean
                type: object
              type:
                description: The backend. The block of the same name must be present.
                enum:
                - postgres
                - sqlite
                - mongodb
                - bigquery
                type: string
              views:
                description: >-
                  Keeps a view `<table>_v_<target>` for each target, with a typed column per
                  attribute. Only for `postgres` and `sqlite`.
                type: boolean
            required:
            - type
            type: object
          status:
            description: What the operator has observed of the sink.
            properties:
              conditions:
                description: "`ConnectionVerified` is the result of the latest connection test. `Degraded` appears when the sink cannot be used, and says why. `TLSInsecure` appears when verification is off."
                items:
                  description: One aspect of the resource's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and the remedy, for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that this condition describes.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: The cause in one CamelCase word, for programs.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: "Whether it holds: `True`, `False` or `Unknown`."
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect, such as `Ready`.
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              operator:
                description: >-
                  The settings of the operator that acts on it. `kollect verify` and `explain` go
                  by them.
                properties:
                  allowCrossNamespaceSecrets:
                    description: Its `--allow-cross-namespace-secrets`.
                    type: boolean
                  clusterName:
                    description: Its `--cluster-name`.
                    type: string
                  confineTargets:
                    description: Its `--confine-targets`.
                    type: boolean
                  defaultExcludedNamespaces:
                    description: Its `--default-excluded-namespaces`.
                    items:
                      type: string
                    type: array
                  defaultIncludedNamespaces:
                    description: Its `--default-included-namespaces`.
                    items:
                      type: string
                    type: array
                  maxInventoryRows:
                    description: Its `--max-inventory-rows`.
                    format: int64
                    type: integer
                  maxRowBytes:
                    description: Its `--max-row-bytes`.
                    format: int64
                    type: integer
                  namespace:
                    description: The namespace that the operator runs in.
                    type: string
                  scrubKeys:
                    description: Its `--scrub-keys`.
                    items:
                      type: string
                    type: array
                  teamKeys:
                    description: Its `--team-key`, unless that is the default.
                    items:
                      type: string
                    type: array
                  tenantNamespaces:
                    description: With `--tenant-mode`, the only namespaces that targets collect from.
                    items:
                      type: string
                    type: array
                  watchesAllNamespaces:
                    description: Whether it reads the resources of every namespace.
                    type: boolean
                type: object
              preview:
                description: "What the sink would write for a made-up inventory. Present while the sink has the annotation `kollect.dev/preview: \"true\"`; the backend is not contacted."
                properties:
                  git:
                    description: The commit, for `git` and `gitlab`.
                    properties:
                      sampleCommitBody:
                        description: The commit's body.
                        type: string
                      sampleCommitSubject:
                        description: The commit's subject.
                        type: string
                    type: object
                  inputSampleSource:
                    description: "Where the sample rows come from: `synthetic`."
                    type: string
                  kafka:
                    description: The topic, for `kafka`.
                    properties:
                      topic:
                        description: Name of the topic.
                        type: string
                    type: object
                  layout:
                    description: The files, for `git` and `gitlab`.
                    properties:
                      content:
                        description: What each file holds.
                        type: string
                      mode:
                        description: The layout mode in effect.
                        type: string
                      prune:
                        description: Whether the files of removed rows are deleted.
                        type: boolean
                      samplePaths:
                        description: The first few paths.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  mongodb:
                    description: The index, for `mongodb`.
                    properties:
                      expectedIndexKeys:
                        description: The fields of the unique index.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  objectPath:
                    description: Path of the document or object.
                    type: string
                  postgres:
                    description: The table, for `postgres`.
                    properties:
                      expectedDDL:
                        description: The statement that creates the table.
                        type: string
                    type: object
                  provisioningMode:
                    description: The provisioning mode in effect.
                    type: string
                  renderedAt:
                    description: When the preview was made.
                    format: date-time
                    type: string
                  serializationFormat:
                    description: The format in effect.
                    type: string
                  warnings:
                    description: Settings that deserve a second look.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kollecteventsinks.kollect.dev
spec:
  group: kollect.dev
  names:
    kind: KollectEventSink
    listKind: KollectEventSinkList
    plural: kollecteventsinks
    shortNames:
    - kevt
    singular: kollecteventsink
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .status.conditions[?(@.type=="ConnectionVerified")].status
      name: Verified
      type: string
    - jsonPath: .status.conditions[?(@.type=="Degraded")].reason
      name: Degraded
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A Kafka topic or a NATS subject that receives an inventory as messages.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          kind:
            description: The kind of resource.
            type: string
          metadata:
            type: object
          spec:
            description: The topic or subject, and how to publish to it.
            properties:
              batchWindow:
                description: "How long to gather changes, counted from the first, before writing them together. At most `1h`. Default: `20ms` for databases and change streams, `2s` for whole snapshots, `60s` for BigQuery. Without it, the `git` sinks that write to one branch of a server also share six pushes a minute."
                type: string
              cluster:
                description: "Names this cluster in rows, paths and messages, so that several clusters can share the destination. Default: the inventory's `cluster`, else the operator's `--cluster-name`."
                type: string
              connectionTest:
                description: "Tests the connection whenever the sink changes, and reports the result as the condition `ConnectionVerified`. Default: true."
                type: boolean
              deletionPolicy:
                description: "`Retain` leaves what this sink holds when an inventory is deleted. With `Delete`, the default, the inventory's own `deletionPolicy` decides."
                enum:
                - Delete
                - Retain
                type: string
              endpoint:
                description: "Where to write: the URL of a Git remote, an HTTP receiver or a NATS server, or a bucket as `s3://bucket/prefix`, `gs://bucket/prefix` or `https://account.blob.core.windows.net/container/prefix`. For BigQuery it replaces `https://bigquery.googleapis.com`. Other databases and Kafka take their address from their own block."
                type: string
              exportMinInterval:
                description: >-
                  How often the sink is checked and repaired while nothing changes, from `0s`
                  (never) to `24h`. It never delays a change. Overrides the inventory's.
                type: string
              kafka:
                description: The brokers and topic, for `kafka`.
                properties:
                  brokers:
                    description: >-
                      The brokers to contact first, each as `host:port`. Those that they advertise
                      must have an allowed address too.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                  oauth:
                    description: Where to get tokens, for `OAUTHBEARER`.
                    properties:
                      audience:
                        description: The audience to ask for, if the server needs one.
                        type: string
                      extensions:
                        additionalProperties:
                          type: string
                        description: >-
                          SASL extensions that brokers get with the token, such as Confluent Cloud's
                          `logicalCluster` and `identityPoolId`.
                        type: object
                      scope:
                        description: The scopes to ask for, separated by spaces.
                        type: string
                      tokenEndpoint:
                        description: >-
                          The URL of its token endpoint. The system's authorities and those of `tls`
                          verify it, even with `insecureSkipVerify`.
                        type: string
                    required:
                    - tokenEndpoint
                    type: object
                  region:
                    description: "The cluster's AWS region, for `AWS_MSK_IAM`. Default: the one in the brokers' names."
                    type: string
                  saslMechanism:
                    description: "How to log in. Default: `SCRAM-SHA-256` if the Secret has a `username`, and `SCRAM-SHA-512` if it is a KafkaUser's."
                    enum:
                    - PLAIN
                    - SCRAM-SHA-256
                    - SCRAM-SHA-512
                    - OAUTHBEARER
                    - AWS_MSK_IAM
                    type: string
                  secretRef:
                    description: >-
                      The Secret to use in place of the sink's `secretRef`, with `username` and
                      `password`, or as Strimzi writes it for a KafkaUser. For `OAUTHBEARER` it has
                      `clientID` and `clientSecret`, and for `AWS_MSK_IAM` `accessKeyID` and `secretAccessKey`.
                    properties:
                      name:
                        description: Name of the Secret.
                        type: string
                      namespace:
                        description: >-
                          Namespace of the Secret; by default the sink's. A Secret in another namespace
                          must list the sink's namespace in its annotation `kollect.dev/allowed-namespaces`,
                          unless the operator runs with `--allow-cross-namespace-secrets`.
                        type: string
                    required:
                    - name
                    type: object
                  tombstones:
                    description: >-
                      Follows each delete with a null record of the same key, so that a compacted
                      topic forgets the row. A consumer that lags by more than the topic's
                      `delete.retention.ms` must start afresh. Only in mode `Changes`.
                    type: boolean
                  topic:
                    description: The topic to publish to, which must exist.
                    type: string
                required:
                - brokers
                - topic
                type: object
              layout:
                description: How rows are laid out as files. Only for `git` and `gitlab`.
                properties:
                  content:
                    default: item
                    description: "What a row's file holds: the whole row (`item`), only its `attributes`, or the copy of the object (`manifest`), which needs a profile with `export.mode: Resource`."
                    enum:
                    - item
                    - attributes
                    - manifest
                    type: string
                  filename:
                    description: How values are turned into file names.
                    properties:
                      groupInPath:
                        description: "`never` leaves `{group}` empty. With `auto` (the default) and `always` it is the object's API group."
                        enum:
                        - auto
                        - always
                        - never
                        type: string
                      lowercaseKind:
                        description: "Writes `{kind}` in lower case. Default: true."
                        type: boolean
                      maxSegmentLength:
                        description: "The most bytes that one value may take in a path. A longer one is cut, and ends in a hash. Default: 63."
                        format: int32
                        minimum: 1
                        type: integer
                    type: object
                  index:
                    description: The index file of mode `split`.
                    properties:
                      enabled:
                        description: "Writes the index. Default: true."
                        type: boolean
                      pathTemplate:
                        description: >-
                          Path of the index, with the placeholders and the default of the sink's
                          `pathTemplate`.
                        type: string
                    type: object
                  mode:
                    default: document
                    description: "`document` writes one file at the sink's `pathTemplate`. `perResource` writes a file per row, and deletes it when the row goes. `split` adds an index to `perResource`."
                    enum:
                    - document
                    - perResource
                    - split
                    type: string
                  pathTemplate:
                    description: "Path of each row's file. Default: `{cluster}/{sourceNamespace}/{kind}/{sourceName}{extension}`. It also takes `{group}`, `{uid}`, `{targetNamespace}`, `{targetName}`, and the inventory's `{namespace}`, `{name}` and `{generation}`. In their values, `/`, `\\`, `:` and `..` become `-`."
                    type: string
                type: object
              mode:
                description: "`Snapshot` publishes the whole inventory at each change. `Changes` publishes one CloudEvent for each row that changed. Default: `Snapshot`."
                enum:
                - Snapshot
                - Changes
                type: string
              nats:
                description: The server and subject, for `nats`.
                properties:
                  secretRef:
                    description: >-
                      The Secret to use in place of the sink's `secretRef`, with `creds`, `nkey`,
                      `token`, or `username` and `password`. A key that ends in `.creds` or `.nk` works
                      too.
                    properties:
                      name:
                        description: Name of the Secret.
                        type: string
                      namespace:
                        description: >-
                          Namespace of the Secret; by default the sink's. A Secret in another namespace
                          must list the sink's namespace in its annotation `kollect.dev/allowed-namespaces`,
                          unless the operator runs with `--allow-cross-namespace-secrets`.
                        type: string
                    required:
                    - name
                    type: object
                  stream:
                    description: "The stream that stores the subject. Dots become `_`. The settings of an existing stream are never changed. Default: `kollect_events`."
                    type: string
                  subject:
                    description: >-
                      The subject to publish to. It takes `{cluster}`, and the inventory's
                      `{namespace}` and `{name}`. Their values are percent-encoded, so a dot makes no further
                      token. Kollect creates a stream only if the first token is fixed.
                    type: string
                  url:
                    description: "The server, such as `nats://nats.example.com:4222`. Several, joined by commas, are tried in order; those that the cluster announces are not used. `tls://` demands TLS, and a server with `handshake_first` needs its fallback. Default: the sink's `endpoint`."
                    type: string
                required:
                - subject
                type: object
              options:
                additionalProperties:
                  type: string
                description: "Further settings of the backend, by name. For `postgres` they are server settings, such as `statement_timeout`. Buckets take `storageClass`; `s3` and `gcs` also `region`; and `s3` also `serverSideEncryption`, `kmsKeyId` and `conditionalWrites`. Credentials are refused here: put them in a Secret."
                type: object
              pathTemplate:
                description: "Path of the file or object that a snapshot sink writes. Default: `inventory/{namespace}/{name}{extension}`. It must contain the inventory's `{namespace}` and `{name}`, and also takes `{cluster}` and `{generation}`."
                type: string
              provisioning:
                description: Whether Kollect creates the destination.
                properties:
                  mode:
                    description: "`ensure` (the default) creates the table, collection, stream or branch if it is missing, but never a bucket or topic. `existing` creates nothing and fails if it is missing."
                    enum:
                    - ensure
                    - existing
                    type: string
                  naming:
                    description: Derives the destination's name from the inventory.
                    properties:
                      template:
                        description: >-
                          The name of each inventory's table or collection, in place of the one in the
                          backend's block. It must contain `{namespace}` and `{name}`, and also takes
                          `{cluster}`. A `-` in their values becomes `_`. Only for databases.
                        type: string
                    type: object
                type: object
              secretRef:
                description: >-
                  The Secret with the credentials. A Secret named in the backend's own block
                  replaces it, and databases use only that one.
                properties:
                  name:
                    description: Name of the Secret.
                    type: string
                  namespace:
                    description: >-
                      Namespace of the Secret; by default the sink's. A Secret in another namespace
                      must list the sink's namespace in its annotation `kollect.dev/allowed-namespaces`,
                      unless the operator runs with `--allow-cross-namespace-secrets`.
                    type: string
                required:
                - name
                type: object
              serialization:
                description: How exports are encoded.
                properties:
                  compression:
                    description: "Compresses what is written, where the backend can. Default: `none`."
                    enum:
                    - none
                    - gzip
                    - snappy
                    - zstd
                    type: string
                  format:
                    description: "`git` and `gitlab` write `yaml` (their default), `json` or `ndjson`. `s3`, `gcs` and `azureblob` write `json` (their default), `ndjson`, `csv` or `parquet`. `http` sends `json` (its default) or `ndjson`. All other types write `json`."
                    enum:
                    - json
                    - yaml
                    - parquet
                    - csv
                    - ndjson
                    type: string
                type: object
              tls:
                description: Which servers to trust, and the client certificate to show them.
                properties:
                  caBundle:
                    description: "Base64 of the PEM certificates of the authorities to trust. Default: the system's."
                    format: byte
                    type: string
                  caSecretRef:
                    description: >-
                      A Secret with those certificates under `tls.crt`, `ca.crt`, `ca.pem` or
                      `ca-DATE.crt`.
                    properties:
                      name:
                        description: Name of the Secret.
                        type: string
                      namespace:
                        description: >-
                          Namespace of the Secret; by default the sink's. A Secret in another namespace
                          must list the sink's namespace in its annotation `kollect.dev/allowed-namespaces`,
                          unless the operator runs with `--allow-cross-namespace-secrets`.
                        type: string
                    required:
                    - name
                    type: object
                  clientSecretRef:
                    description: >-
                      A Secret with a client certificate under `tls.crt` and its key under `tls.key`,
                      or under `user.crt` and `user.key`.
                    properties:
                      name:
                        description: Name of the Secret.
                        type: string
                      namespace:
                        description: >-
                          Namespace of the Secret; by default the sink's. A Secret in another namespace
                          must list the sink's namespace in its annotation `kollect.dev/allowed-namespaces`,
                          unless the operator runs with `--allow-cross-namespace-secrets`.
                        type: string
                    required:
                    - name
                    type: object
                  insecureSkipVerify:
                    description: >-
                      Accepts any server certificate and any SSH host key, so that whoever can
                      intercept the connection can read the credentials and the data.
                    type: boolean
                type: object
              type:
                description: The backend. The block of the same name must be present.
                enum:
                - nats
                - kafka
                type: string
            required:
            - type
            type: object
          status:
            description: What the operator has observed of the sink.
            properties:
              conditions:
                description: "`ConnectionVerified` is the result of the latest connection test. `Degraded` appears when the sink cannot be used, and says why. `TLSInsecure` appears when verification is off."
                items:
                  description: One aspect of the resource's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and the remedy, for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that this condition describes.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: The cause in one CamelCase word, for programs.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: "Whether it holds: `True`, `False` or `Unknown`."
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect, such as `Ready`.
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              operator:
                description: >-
                  The settings of the operator that acts on it. `kollect verify` and `explain` go
                  by them.
                properties:
                  allowCrossNamespaceSecrets:
                    description: Its `--allow-cross-namespace-secrets`.
                    type: boolean
                  clusterName:
                    description: Its `--cluster-name`.
                    type: string
                  confineTargets:
                    description: Its `--confine-targets`.
                    type: boolean
                  defaultExcludedNamespaces:
                    description: Its `--default-excluded-namespaces`.
                    items:
                      type: string
                    type: array
                  defaultIncludedNamespaces:
                    description: Its `--default-included-namespaces`.
                    items:
                      type: string
                    type: array
                  maxInventoryRows:
                    description: Its `--max-inventory-rows`.
                    format: int64
                    type: integer
                  maxRowBytes:
                    description: Its `--max-row-bytes`.
                    format: int64
                    type: integer
                  namespace:
                    description: The namespace that the operator runs in.
                    type: string
                  scrubKeys:
                    description: Its `--scrub-keys`.
                    items:
                      type: string
                    type: array
                  teamKeys:
                    description: Its `--team-key`, unless that is the default.
                    items:
                      type: string
                    type: array
                  tenantNamespaces:
                    description: With `--tenant-mode`, the only namespaces that targets collect from.
                    items:
                      type: string
                    type: array
                  watchesAllNamespaces:
                    description: Whether it reads the resources of every namespace.
                    type: boolean
                type: object
              preview:
                description: "What the sink would write for a made-up inventory. Present while the sink has the annotation `kollect.dev/preview: \"true\"`; the backend is not contacted."
                properties:
                  git:
                    description: The commit, for `git` and `gitlab`.
                    properties:
                      sampleCommitBody:
                        description: The commit's body.
                        type: string
                      sampleCommitSubject:
                        description: The commit's subject.
                        type: string
                    type: object
                  inputSampleSource:
                    description: "Where the sample rows come from: `synthetic`."
                    type: string
                  kafka:
                    description: The topic, for `kafka`.
                    properties:
                      topic:
                        description: Name of the topic.
                        type: string
                    type: object
                  layout:
                    description: The files, for `git` and `gitlab`.
                    properties:
                      content:
                        description: What each file holds.
                        type: string
                      mode:
                        description: The layout mode in effect.
                        type: string
                      prune:
                        description: Whether the files of removed rows are deleted.
                        type: boolean
                      samplePaths:
                        description: The first few paths.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  mongodb:
                    description: The index, for `mongodb`.
                    properties:
                      expectedIndexKeys:
                        description: The fields of the unique index.
                        items:
                          type: string
                        type: array
                        x-kubernetes-list-type: atomic
                    type: object
                  objectPath:
                    description: Path of the document or object.
                    type: string
                  postgres:
                    description: The table, for `postgres`.
                    properties:
                      expectedDDL:
                        description: The statement that creates the table.
                        type: string
                    type: object
                  provisioningMode:
                    description: The provisioning mode in effect.
                    type: string
                  renderedAt:
                    description: When the preview was made.
                    format: date-time
                    type: string
                  serializationFormat:
                    description: The format in effect.
                    type: string
                  warnings:
                    description: Settings that deserve a second look.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kollectconnectiontests.kollect.dev
spec:
  group: kollect.dev
  names:
    kind: KollectConnectionTest
    listKind: KollectConnectionTestList
    plural: kollectconnectiontests
    shortNames:
    - kconntest
    singular: kollectconnectiontest
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.sinkRef
      name: Sink
      type: string
    - jsonPath: .status.conditions[?(@.type=="ConnectionVerified")].status
      name: Verified
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Probes a sink once, reports the result in its own status, and is then deleted.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          kind:
            description: The kind of resource.
            type: string
          metadata:
            type: object
          spec:
            description: The sink to probe. The probe runs once, and again when this spec changes.
            properties:
              ownerSink:
                description: "Makes the sink the owner of this test, so that deleting the sink deletes it too. Default: true."
                type: boolean
              profileRef:
                description: >-
                  Name of a KollectProfile in the same namespace. With it, `Ready` also says
                  whether that profile exists and is valid.
                type: string
              sinkRef:
                description: The sink, in the same namespace. Set exactly one member.
                properties:
                  databaseSinkRef:
                    description: Name of a KollectDatabaseSink.
                    type: string
                  eventSinkRef:
                    description: Name of a KollectEventSink.
                    type: string
                  snapshotSinkRef:
                    description: Name of a KollectSnapshotSink.
                    type: string
                type: object
              ttlSecondsAfterFinished:
                default: 300
                description: >-
                  Seconds after the probe until this test is deleted, whatever the result. 0 is
                  at once.
                format: int32
                minimum: 0
                type: integer
            required:
            - sinkRef
            type: object
          status:
            description: The result of the probe.
            properties:
              completed:
                description: True once the test has a result, good or bad.
                type: boolean
              completedAt:
                description: When the test finished.
                format: date-time
                type: string
              conditions:
                description: "`ConnectionVerified` and `Ready` are true if the probe succeeded, and otherwise say why it failed."
                items:
                  description: One aspect of the resource's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and the remedy, for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that this condition describes.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: The cause in one CamelCase word, for programs.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: "Whether it holds: `True`, `False` or `Unknown`."
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect, such as `Ready`.
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              latencyMs:
                description: How long the probe took, in milliseconds.
                format: int64
                type: integer
              observedGeneration:
                description: The `metadata.generation` that this status describes.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kollectscopes.kollect.dev
spec:
  group: kollect.dev
  names:
    kind: KollectScope
    listKind: KollectScopeList
    plural: kollectscopes
    shortNames:
    - kscope
    singular: kollectscope
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Limits what the resources in its namespace may collect, and where they may
          export it.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          kind:
            description: The kind of resource.
            type: string
          metadata:
            type: object
          spec:
            description: >-
              Limits on the targets, inventories and sinks of this namespace. An empty list
              restricts nothing. Where there are several scopes, all of them apply.
            properties:
              allowedGVKs:
                description: >-
                  The only kinds that targets may collect. Letter case is ignored; there are no
                  wildcards.
                items:
                  description: "A kind of Kubernetes object. In a profile or a rule, `*` in any field makes it a pattern: it stands for the served kinds that it matches, which may be none."
                  properties:
                    group:
                      description: >-
                        API group, such as `apps`. Leave it out for the core group (Pod, Service,
                        ConfigMap).
                      type: string
                    kind:
                      description: Kind, such as `Deployment`.
                      type: string
                    version:
                      description: API version, such as `v1`. `*` is the version that the server prefers.
                      type: string
                  required:
                  - version
                  - kind
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              allowedNamespaces:
                description: >-
                  The only namespaces that targets may collect from. When set, cluster-scoped
                  kinds other than Namespace must be named in `allowedGVKs`.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              databaseSinkRefs:
                description: Names of the only KollectDatabaseSinks that inventories may export to.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              deniedNamespaces:
                description: >-
                  Namespaces that targets may never collect from, even if `allowedNamespaces`
                  lists them.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              eventSinkRefs:
                description: Names of the only KollectEventSinks that inventories may export to.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              minExportInterval:
                description: >-
                  The lowest `exportMinInterval` that inventories and sinks may have, up to
                  `24h`. An inventory that sets none has `30s`.
                type: string
              snapshotSinkRefs:
                description: Names of the only KollectSnapshotSinks that inventories may export to.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kollectclustertargets.kollect.dev
spec:
  group: kollect.dev
  names:
    kind: KollectClusterTarget
    listKind: KollectClusterTargetList
    plural: kollectclustertargets
    shortNames:
    - kctgt
    singular: kollectclustertarget
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.profileRef.name
      name: Profile
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.coverage.state
      name: Coverage
      type: string
    - jsonPath: .status.conditions[?(@.type=="Degraded")].reason
      name: Degraded
      type: string
    - jsonPath: .status.collectedCount
      name: Collected
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Applies a profile to objects across namespaces, and keeps a row for each.
          Cluster inventories export those rows.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          kind:
            description: The kind of resource.
            type: string
          metadata:
            type: object
          spec:
            description: The profile to apply, and the objects to apply it to.
            properties:
              currentHelmRevisions:
                description: >-
                  Leaves out the past revisions of Helm releases. Of each release it keeps the
                  newest revision and the newest that is deployed, and none once it is uninstalled.
                type: boolean
              excludedKinds:
                description: >-
                  Kinds that no `*` in the profile's `targetGVK` or in a rule matches. They are
                  not listed.
                items:
                  description: A kind at any version. `*` stands for any group or kind.
                  properties:
                    group:
                      description: API group, such as `apps`. Leave it out for the core group.
                      type: string
                    kind:
                      description: Kind, such as `Lease`.
                      type: string
                  required:
                  - kind
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              excludedNamespaces:
                description: >-
                  Never collects from these namespaces, nor from the operator's
                  `--default-excluded-namespaces`.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              includedNamespaces:
                description: >-
                  Collects only from these namespaces. Replaces the operator's
                  `--default-included-namespaces`.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              labelSelector:
                description: Collects only objects with these labels. Ignored when `resourceRules` is set.
                properties:
                  matchExpressions:
                    description: Conditions on labels, all of which must hold.
                    items:
                      description: A condition on one label.
                      properties:
                        key:
                          description: The label's key.
                          type: string
                        operator:
                          description: "`In`, `NotIn`, `Exists` or `DoesNotExist`. `NotIn` also holds when the label is absent."
                          type: string
                        values:
                          description: At least one value for `In` and `NotIn`; none for `Exists` and `DoesNotExist`.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must be present with exactly these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              names:
                description: Collects only objects with these names. Ignored when `resourceRules` is set.
                items:
                  type: string
                type: array
              namespaceExcludeSelector:
                description: >-
                  Never collects from namespaces with these labels. An empty selector excludes
                  them all.
                properties:
                  matchExpressions:
                    description: Conditions on labels, all of which must hold.
                    items:
                      description: A condition on one label.
                      properties:
                        key:
                          description: The label's key.
                          type: string
                        operator:
                          description: "`In`, `NotIn`, `Exists` or `DoesNotExist`. `NotIn` also holds when the label is absent."
                          type: string
                        values:
                          description: At least one value for `In` and `NotIn`; none for `Exists` and `DoesNotExist`.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must be present with exactly these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              namespaceSelector:
                description: >-
                  Collects only from namespaces with these labels. It must be given, with at
                  least one label or expression.
                properties:
                  matchExpressions:
                    description: Conditions on labels, all of which must hold.
                    items:
                      description: A condition on one label.
                      properties:
                        key:
                          description: The label's key.
                          type: string
                        operator:
                          description: "`In`, `NotIn`, `Exists` or `DoesNotExist`. `NotIn` also holds when the label is absent."
                          type: string
                        values:
                          description: At least one value for `In` and `NotIn`; none for `Exists` and `DoesNotExist`.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must be present with exactly these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              profileRef:
                description: The KollectProfile to apply, by name and namespace.
                properties:
                  name:
                    description: Name of the KollectProfile.
                    type: string
                  namespace:
                    description: Namespace of the KollectProfile. It must be given.
                    type: string
                required:
                - name
                type: object
              resourceRules:
                description: Collects the objects that match at least one of these rules.
                items:
                  description: Matches the objects of a kind for which all of its conditions hold.
                  properties:
                    gvk:
                      description: >-
                        The kind to match. If it is not the profile's kind, the profile is applied to
                        it too.
                      properties:
                        group:
                          description: >-
                            API group, such as `apps`. Leave it out for the core group (Pod, Service,
                            ConfigMap).
                          type: string
                        kind:
                          description: Kind, such as `Deployment`.
                          type: string
                        version:
                          description: API version, such as `v1`. `*` is the version that the server prefers.
                          type: string
                      required:
                      - version
                      - kind
                      type: object
                    matchExpressions:
                      description: Conditions on the object's labels, all of which must hold.
                      items:
                        description: A condition on one label.
                        properties:
                          key:
                            description: The label's key.
                            type: string
                          operator:
                            description: "`In`, `NotIn`, `Exists` or `DoesNotExist`. `NotIn` also holds when the label is absent."
                            type: string
                          values:
                            description: At least one value for `In` and `NotIn`; none for `Exists` and `DoesNotExist`.
                            items:
                              type: string
                            type: array
                            x-kubernetes-list-type: atomic
                        required:
                        - key
                        - operator
                        type: object
                      type: array
                    matchLabels:
                      additionalProperties:
                        type: string
                      description: Labels that the object must have, with exactly these values.
                      type: object
                    matchPolicy:
                      description: >-
                        A CEL expression over `object` that must be true, such as `object.spec.replicas
                        > 0`.
                      type: string
                    namespaceSelector:
                      description: Matches only objects in namespaces with these labels.
                      properties:
                        matchExpressions:
                          description: Conditions on labels, all of which must hold.
                          items:
                            description: A condition on one label.
                            properties:
                              key:
                                description: The label's key.
                                type: string
                              operator:
                                description: "`In`, `NotIn`, `Exists` or `DoesNotExist`. `NotIn` also holds when the label is absent."
                                type: string
                              values:
                                description: At least one value for `In` and `NotIn`; none for `Exists` and `DoesNotExist`.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: Labels that must be present with exactly these values.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                  required:
                  - gvk
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              suspend:
                description: Stops collecting. The rows already exported stay as they are.
                type: boolean
              watchMode:
                description: "`All` collects every selected object unless it or its namespace has the label `kollect.dev/watch: disabled`. `OptIn` collects only where that label is `enabled`. Default: `All`."
                enum:
                - All
                - OptIn
                type: string
            required:
            - profileRef
            type: object
          status:
            description: What the target collects now.
            properties:
              activeResourceRules:
                description: Number of `resourceRules` in use.
                format: int64
                type: integer
              collectedCount:
                description: Number of rows. Absent until the objects have been listed once.
                format: int64
                type: integer
              collectedCountUpdatedAt:
                description: When `collectedCount` last changed.
                format: date-time
                type: string
              conditions:
                description: "`Ready` is true while the target collects all that it selects. `Degraded` appears when it cannot, and says why. `SinkReachable` reports on the sinks that receive its rows."
                items:
                  description: One aspect of the resource's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and the remedy, for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that this condition describes.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: The cause in one CamelCase word, for programs.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: "Whether it holds: `True`, `False` or `Unknown`."
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect, such as `Ready`.
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              coverage:
                description: How far its rows can be trusted. It stays as it is while no operator runs.
                properties:
                  gaps:
                    description: What cannot be read. Past the first 100, one more entry stands for the rest.
                    items:
                      description: A part of a target whose rows may be missing or old.
                      properties:
                        kind:
                          description: The only kind that it concerns.
                          type: string
                        namespace:
                          description: The only namespace that it concerns. Without one it concerns all.
                          type: string
                        reason:
                          description: The cause in one CamelCase word, as in a condition.
                          type: string
                      required:
                      - reason
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  state:
                    description: "`current`, or `partial` if some of it cannot be read, `stale` if it is no longer followed, and `failed` if it was never listed."
                    type: string
                required:
                - state
                type: object
              effectiveNamespaces:
                description: The matched namespaces that scopes allow. These are collected.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              extractionFailures:
                description: >-
                  Number of objects whose attributes cannot be read now. They keep the rows they
                  had.
                format: int64
                type: integer
              forbiddenNamespaces:
                description: The effective namespaces in which RBAC refuses the operator the list.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              lastExtractionError:
                description: Why the latest of those objects failed.
                type: string
              matchedNamespaces:
                description: The namespaces that pass the target's own filters.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              observedGeneration:
                description: The `metadata.generation` that this status describes.
                format: int64
                type: integer
              operator:
                description: >-
                  The settings of the operator that acts on it. `kollect verify` and `explain` go
                  by them.
                properties:
                  allowCrossNamespaceSecrets:
                    description: Its `--allow-cross-namespace-secrets`.
                    type: boolean
                  clusterName:
                    description: Its `--cluster-name`.
                    type: string
                  confineTargets:
                    description: Its `--confine-targets`.
                    type: boolean
                  defaultExcludedNamespaces:
                    description: Its `--default-excluded-namespaces`.
                    items:
                      type: string
                    type: array
                  defaultIncludedNamespaces:
                    description: Its `--default-included-namespaces`.
                    items:
                      type: string
                    type: array
                  maxInventoryRows:
                    description: Its `--max-inventory-rows`.
                    format: int64
                    type: integer
                  maxRowBytes:
                    description: Its `--max-row-bytes`.
                    format: int64
                    type: integer
                  namespace:
                    description: The namespace that the operator runs in.
                    type: string
                  scrubKeys:
                    description: Its `--scrub-keys`.
                    items:
                      type: string
                    type: array
                  teamKeys:
                    description: Its `--team-key`, unless that is the default.
                    items:
                      type: string
                    type: array
                  tenantNamespaces:
                    description: With `--tenant-mode`, the only namespaces that targets collect from.
                    items:
                      type: string
                    type: array
                  watchesAllNamespaces:
                    description: Whether it reads the resources of every namespace.
                    type: boolean
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kollectclusterinventories.kollect.dev
spec:
  group: kollect.dev
  names:
    kind: KollectClusterInventory
    listKind: KollectClusterInventoryList
    plural: kollectclusterinventories
    shortNames:
    - kcinv
    singular: kollectclusterinventory
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Synced")].status
      name: Synced
      type: string
    - jsonPath: .status.itemCount
      name: Items
      type: integer
    - jsonPath: .status.lastExportTime
      name: Last-Export
      type: date
    - jsonPath: .status.conditions[?(@.type=="Degraded")].reason
      name: Degraded
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Exports the rows of cluster targets to sinks, and keeps them up to date.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          kind:
            description: The kind of resource.
            type: string
          metadata:
            type: object
          spec:
            description: "The cluster targets whose rows to export, and the sinks to export them to: at most 20 in all."
            properties:
              cluster:
                description: "Names this cluster in rows, paths and messages, so that several clusters can share a sink. A sink's own `cluster` wins. Default: the operator's `--cluster-name`."
                type: string
              databaseSinkRefs:
                description: The KollectDatabaseSinks to export to.
                items:
                  description: "A sink: either its name alone, or an object with `name` and settings for this inventory."
                  properties:
                    exportMinInterval:
                      description: >-
                        How often this sink is checked and repaired while nothing changes, from `0s`
                        (never) to `24h`. Overrides the sink's and the inventory's `exportMinInterval`.
                      type: string
                    maxExportBytes:
                      description: >-
                        Splits a document or message larger than this many bytes into parts. Database
                        rows are never split. At most the operator's `--max-export-bytes`.
                      format: int64
                      type: integer
                    name:
                      description: Name of the sink.
                      type: string
                    namespace:
                      description: >-
                        Namespace of the sink. Only a KollectClusterInventory may set it, and there it
                        defaults to `sinkNamespace`.
                      type: string
                  required:
                  - name
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              dedupe:
                default: keepAll
                description: >-
                  For an object that several targets collect, `keepAll` exports a row per target
                  and `byResourceUID` exports that of the target whose name sorts last.
                enum:
                - keepAll
                - byResourceUID
                type: string
              deletionPolicy:
                description: >-
                  What happens to the exported data when this inventory is deleted. `Delete` (the
                  default) removes it from the sinks; `Retain` leaves it.
                enum:
                - Delete
                - Retain
                type: string
              eventSinkRefs:
                description: The KollectEventSinks to export to.
                items:
                  description: "A sink: either its name alone, or an object with `name` and settings for this inventory."
                  properties:
                    exportMinInterval:
                      description: >-
                        How often this sink is checked and repaired while nothing changes, from `0s`
                        (never) to `24h`. Overrides the sink's and the inventory's `exportMinInterval`.
                      type: string
                    maxExportBytes:
                      description: >-
                        Splits a document or message larger than this many bytes into parts. Database
                        rows are never split. At most the operator's `--max-export-bytes`.
                      format: int64
                      type: integer
                    name:
                      description: Name of the sink.
                      type: string
                    namespace:
                      description: >-
                        Namespace of the sink. Only a KollectClusterInventory may set it, and there it
                        defaults to `sinkNamespace`.
                      type: string
                  required:
                  - name
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              exportMinInterval:
                default: 30s
                description: >-
                  How often each sink is checked and repaired while nothing changes, from `0s`
                  (never) to `24h`. It never delays a change. A sink or a sink reference may override
                  it.
                type: string
              namespaceSelector:
                description: >-
                  Exports only rows from namespaces with these labels. It must be given, with at
                  least one label or expression.
                properties:
                  matchExpressions:
                    description: Conditions on labels, all of which must hold.
                    items:
                      description: A condition on one label.
                      properties:
                        key:
                          description: The label's key.
                          type: string
                        operator:
                          description: "`In`, `NotIn`, `Exists` or `DoesNotExist`. `NotIn` also holds when the label is absent."
                          type: string
                        values:
                          description: At least one value for `In` and `NotIn`; none for `Exists` and `DoesNotExist`.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must be present with exactly these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              namespaces:
                description: Narrows the selected namespaces to these.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                type: array
                x-kubernetes-list-type: set
              oversize:
                description: "`Fail` refuses an export larger than the operator's `--max-export-bytes`, or larger than 1 MiB to a sink that is not a bucket. `Allow` lifts both limits. Default: the operator's `--default-oversize`, which is `Fail` unless set."
                enum:
                - Fail
                - Allow
                type: string
              profileRef:
                description: >-
                  A KollectProfile whose attributes replace those of each target's own. The
                  targets still choose the kinds and the objects.
                properties:
                  name:
                    description: Name of the KollectProfile.
                    type: string
                  namespace:
                    description: Namespace of the KollectProfile. It must be given.
                    type: string
                required:
                - name
                type: object
              sinkNamespace:
                default: kollect-system
                description: Namespace of the sinks whose references name none.
                type: string
              snapshotSinkRefs:
                description: The KollectSnapshotSinks to export to.
                items:
                  description: "A sink: either its name alone, or an object with `name` and settings for this inventory."
                  properties:
                    exportMinInterval:
                      description: >-
                        How often this sink is checked and repaired while nothing changes, from `0s`
                        (never) to `24h`. Overrides the sink's and the inventory's `exportMinInterval`.
                      type: string
                    maxExportBytes:
                      description: >-
                        Splits a document or message larger than this many bytes into parts. Database
                        rows are never split. At most the operator's `--max-export-bytes`.
                      format: int64
                      type: integer
                    name:
                      description: Name of the sink.
                      type: string
                    namespace:
                      description: >-
                        Namespace of the sink. Only a KollectClusterInventory may set it, and there it
                        defaults to `sinkNamespace`.
                      type: string
                  required:
                  - name
                  x-kubernetes-preserve-unknown-fields: true
                type: array
              suspend:
                description: Stops exporting. What was exported stays.
                type: boolean
              targetRefs:
                description: >-
                  Names of the KollectClusterTargets whose rows to export. With neither this nor
                  `targetSelector`, all of them.
                items:
                  type: string
                type: array
              targetSelector:
                description: Selects those targets by their labels. Ignored when `targetRefs` is set.
                properties:
                  matchExpressions:
                    description: Conditions on labels, all of which must hold.
                    items:
                      description: A condition on one label.
                      properties:
                        key:
                          description: The label's key.
                          type: string
                        operator:
                          description: "`In`, `NotIn`, `Exists` or `DoesNotExist`. `NotIn` also holds when the label is absent."
                          type: string
                        values:
                          description: At least one value for `In` and `NotIn`; none for `Exists` and `DoesNotExist`.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must be present with exactly these values.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
            type: object
          status:
            description: What the cluster inventory has exported.
            properties:
              conditions:
                description: "`Ready` is true once the inventory exports. `Synced` is true while every sink is up to date. `Degraded` appears when exporting is blocked or fails, and says why."
                items:
                  description: One aspect of the resource's state.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause and the remedy, for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The `metadata.generation` that this condition describes.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: The cause in one CamelCase word, for programs.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: "Whether it holds: `True`, `False` or `Unknown`."
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect, such as `Ready`.
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              itemCount:
                description: Number of rows, after `dedupe`.
                format: int64
                type: integer
              lastExportTime:
                description: When an export to any sink last succeeded.
                format: date-time
                type: string
              namespaceShardCount:
                description: Number of namespaces that have rows.
                format: int64
                type: integer
              namespaceShards:
                description: A summary of each namespace that has rows.
                items:
                  description: The rows from one namespace.
                  properties:
                    checksum:
                      description: SHA-256 checksum of those rows.
                      type: string
                    itemCount:
                      description: Number of rows from it.
                      format: int64
                      type: integer
                    namespace:
                      description: Name of the namespace.
                      type: string
                    targetCount:
                      description: Number of cluster targets that those rows come from.
                      format: int64
                      type: integer
                  required:
                  - namespace
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - namespace
                x-kubernetes-list-type: map
              observedGeneration:
                description: The `metadata.generation` that this status describes.
                format: int64
                type: integer
              operator:
                description: >-
                  The settings of the operator that acts on it. `kollect verify` and `explain` go
                  by them.
                properties:
                  allowCrossNamespaceSecrets:
                    description: Its `--allow-cross-namespace-secrets`.
                    type: boolean
                  clusterName:
                    description: Its `--cluster-name`.
                    type: string
                  confineTargets:
                    description: Its `--confine-targets`.
                    type: boolean
                  defaultExcludedNamespaces:
                    description: Its `--default-excluded-namespaces`.
                    items:
                      type: string
                    type: array
                  defaultIncludedNamespaces:
                    description: Its `--default-included-namespaces`.
                    items:
                      type: string
                    type: array
                  maxInventoryRows:
                    description: Its `--max-inventory-rows`.
                    format: int64
                    type: integer
                  maxRowBytes:
                    description: Its `--max-row-bytes`.
                    format: int64
                    type: integer
                  namespace:
                    description: The namespace that the operator runs in.
                    type: string
                  scrubKeys:
                    description: Its `--scrub-keys`.
                    items:
                      type: string
                    type: array
                  teamKeys:
                    description: Its `--team-key`, unless that is the default.
                    items:
                      type: string
                    type: array
                  tenantNamespaces:
                    description: With `--tenant-mode`, the only namespaces that targets collect from.
                    items:
                      type: string
                    type: array
                  watchesAllNamespaces:
                    description: Whether it reads the resources of every namespace.
                    type: boolean
                type: object
              sinkExports:
                description: The state of each sink.
                items:
                  description: The state of one of the inventory's sinks.
                  properties:
                    conditions:
                      description: "`Synced` says whether this sink is up to date, and if not, why."
                      items:
                        description: One aspect of the resource's state.
                        properties:
                          lastTransitionTime:
                            description: When `status` last changed.
                            format: date-time
                            type: string
                          message:
                            description: The cause and the remedy, for people.
                            maxLength: 32768
                            type: string
                          observedGeneration:
                            description: The `metadata.generation` that this condition describes.
                            format: int64
                            minimum: 0
                            type: integer
                          reason:
                            description: The cause in one CamelCase word, for programs.
                            maxLength: 1024
                            minLength: 1
                            pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                            type: string
                          status:
                            description: "Whether it holds: `True`, `False` or `Unknown`."
                            enum:
                            - "True"
                            - "False"
                            - Unknown
                            type: string
                          type:
                            description: The aspect, such as `Ready`.
                            maxLength: 316
                            pattern: >-
                              ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                            type: string
                        required:
                        - type
                        - status
                        - reason
                        - message
                        - lastTransitionTime
                        type: object
                      type: array
                      x-kubernetes-list-map-keys:
                      - type
                      x-kubernetes-list-type: map
                    lastChecksum:
                      description: SHA-256 checksum of that export.
                      type: string
                    lastExportTime:
                      description: When an export to this sink last succeeded.
                      format: date-time
                      type: string
                    name:
                      description: The sink's family and name, such as `snapshot/git` or `database/postgres`.
                      type: string
                    namespace:
                      description: The sink's namespace. Set only on a KollectClusterInventory.
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 20
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              targetCount:
                description: Number of cluster targets that the rows come from.
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kollectclusterscopes.kollect.dev
spec:
  group: kollect.dev
  names:
    kind: KollectClusterScope
    listKind: KollectClusterScopeList
    plural: kollectclusterscopes
    shortNames:
    - kcscope
    singular: kollectclusterscope
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Limits what cluster targets may collect, and where cluster inventories may
          export it.
        properties:
          apiVersion:
            description: The API group and version.
            type: string
          kind:
            description: The kind of resource.
            type: string
          metadata:
            type: object
          spec:
            description: >-
              Limits on cluster targets and cluster inventories. An empty list restricts
              nothing. Where there are several cluster scopes, all of them apply.
            properties:
              allowedGVKs:
                description: >-
                  The only kinds that cluster targets may collect. Letter case is ignored; there
                  are no wildcards.
                items:
                  description: "A kind of Kubernetes object. In a profile or a rule, `*` in any field makes it a pattern: it stands for the served kinds that it matches, which may be none."
                  properties:
                    group:
                      description: >-
                        API group, such as `apps`. Leave it out for the core group (Pod, Service,
                        ConfigMap).
                      type: string
                    kind:
                      description: Kind, such as `Deployment`.
                      type: string
                    version:
                      description: API version, such as `v1`. `*` is the version that the server prefers.
                      type: string
                  required:
                  - version
                  - kind
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              allowedNamespaces:
                description: >-
                  The only namespaces that cluster targets may collect from. When set,
                  cluster-scoped kinds other than Namespace must be named in `allowedGVKs`.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              allowedStaticRefNamespaces:
                description: The only namespaces whose profiles and sinks the cluster kinds may refer to.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              databaseSinkRefs:
                description: Names of the only KollectDatabaseSinks that cluster inventories may export to.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              deniedNamespaces:
                description: >-
                  Namespaces that cluster targets may never collect from, even if
                  `allowedNamespaces` lists them.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              eventSinkRefs:
                description: Names of the only KollectEventSinks that cluster inventories may export to.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              minExportInterval:
                description: >-
                  The lowest `exportMinInterval` that cluster inventories may have, up to `24h`.
                  An inventory that sets none has `30s`.
                type: string
              snapshotSinkRefs:
                description: Names of the only KollectSnapshotSinks that cluster inventories may export to.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
