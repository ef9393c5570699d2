apiVersion: kollect.dev/v1alpha1
kind: KollectProfile
metadata:
  name: images
  namespace: kollect-system
spec:
  targetGVK: {group: apps, version: v1, kind: Deployment}
  attributes:
    - name: team
      type: string
      path: cel:object.metadata.?labels.team.or(namespaceObject.metadata.?labels.team)
      optional: true
    - name: images
      type: list
      path: |-
        cel:[object.spec.?template.spec.containers,
             object.spec.?template.spec.initContainers,
             object.spec.?jobTemplate.spec.template.spec.containers,
             object.spec.?jobTemplate.spec.template.spec.initContainers]
          .unwrapOpt().filter(list, list != null).flatten().map(c, c.?image).unwrapOpt().distinct()
---
apiVersion: kollect.dev/v1alpha1
kind: KollectTarget
metadata:
  name: images
  namespace: kollect-system
spec:
  profileRef: images
  resourceRules:
    - gvk: {group: apps, version: v1, kind: Deployment}
    - gvk: {group: apps, version: v1, kind: StatefulSet}
    - gvk: {group: apps, version: v1, kind: DaemonSet}
    - gvk: {group: batch, version: v1, kind: CronJob}
    - gvk: {group: "", version: v1, kind: ReplicationController}
    # Those that a CronJob or Deployment made are covered by its row.
    - gvk: {group: batch, version: v1, kind: Job}
      matchPolicy: "!object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'CronJob')"
    - gvk: {group: apps, version: v1, kind: ReplicaSet}
      matchPolicy: "!object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'Deployment')"
