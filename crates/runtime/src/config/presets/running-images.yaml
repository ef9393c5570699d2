apiVersion: kollect.dev/v1alpha1
kind: KollectProfile
metadata:
  name: running-images
  namespace: kollect-system
spec:
  targetGVK: {group: "", version: v1, kind: Pod}
  attributes:
    - name: images
      type: list
      path: |-
        cel:[object.spec.?containers,
             object.spec.?initContainers,
             object.spec.?ephemeralContainers]
          .unwrapOpt().filter(list, list != null).flatten().map(c, c.?image).unwrapOpt().distinct()
    - name: digests
      type: list
      path: |-
        cel:[object.?status.containerStatuses,
             object.?status.initContainerStatuses,
             object.?status.ephemeralContainerStatuses]
          .unwrapOpt().flatten().map(c, c.?imageID.orValue('')).filter(id, id != '')
          .map(id, id.split('://').last().value()).distinct()
    - name: team
      type: string
      path: cel:object.metadata.?labels.team.or(namespaceObject.metadata.?labels.team)
      optional: true
    # A ReplicaSet that is named after its template's hash stands for its Deployment.
    - name: owner
      type: string
      path: |-
        cel:cel.bind(hash, '-' + object.metadata.?labels['pod-template-hash'].orValue(''),
          object.metadata.?ownerReferences.orValue([]).filter(o, o.?controller.orValue(false))
            .first().optMap(o, o.kind == 'ReplicaSet' && o.name.endsWith(hash)
              ? 'Deployment/' + o.name.substring(0, size(o.name) - size(hash))
              : o.kind + '/' + o.name))
    - name: node
      type: string
      path: $.spec.nodeName
    - name: phase
      type: string
      path: $.status.phase
---
apiVersion: kollect.dev/v1alpha1
kind: KollectTarget
metadata:
  name: running-images
  namespace: kollect-system
spec:
  profileRef: running-images
  resourceRules:
    - gvk: {group: "", version: v1, kind: Pod}
      matchPolicy: "!(object.?status.phase.orValue('') in ['Succeeded', 'Failed'])"
