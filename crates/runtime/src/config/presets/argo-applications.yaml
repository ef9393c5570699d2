apiVersion: kollect.dev/v1alpha1
kind: KollectProfile
metadata:
  name: argo-applications
  namespace: kollect-system
spec:
  targetGVK: {group: argoproj.io, version: v1alpha1, kind: Application}
  attributes:
    - name: project
      type: string
      path: $.spec.project
    - name: sync
      type: string
      path: $.status.sync.status
    - name: health
      type: string
      path: $.status.health.status
    # A URL may hold a password, so all before its `@` is left out.
    - name: repositories
      type: list
      path: |-
        cel:object.spec.?sources.orValue([?object.spec.?source]).map(s, cel.bind(login, s.repoURL.find('//[^/]*@'),
          login == '' ? s.repoURL : s.repoURL.replace(login, '//', 1)))
    - name: targets
      type: list
      path: cel:object.spec.?sources.orValue([?object.spec.?source]).map(s, s.?targetRevision.orValue('HEAD'))
    - name: revisions
      type: list
      path: cel:object.?status.sync.revisions.orValue([?object.?status.sync.revision])
    - name: destination
      type: string
      path: cel:object.spec.?destination.name.or(object.spec.?destination.server)
    - name: destination_namespace
      type: string
      path: $.spec.destination.namespace
    - name: images
      type: list
      path: $.status.summary.images
---
apiVersion: kollect.dev/v1alpha1
kind: KollectTarget
metadata:
  name: argo-applications
  namespace: kollect-system
spec:
  profileRef: argo-applications
