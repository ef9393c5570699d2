apiVersion: kollect.dev/v1alpha1
kind: KollectProfile
metadata:
  name: helm-releases
  namespace: kollect-system
spec:
  targetGVK: {group: "", version: v1, kind: Secret}
  attributes:
    - name: team
      type: string
      path: cel:object.metadata.?labels.team.or(namespaceObject.metadata.?labels.team)
      optional: true
    - name: release
      type: string
      path: helm:release.releaseName
    - name: chart
      type: string
      path: helm:release.chartName
    - name: chart_version
      type: string
      path: helm:release.chartVersion
    - name: app_version
      type: string
      path: helm:release.appVersion
    - name: revision
      type: int
      path: helm:release.revision
    - name: status
      type: string
      path: helm:release.status
    - name: deployed
      type: timestamp
      path: helm:release.lastDeployed
---
apiVersion: kollect.dev/v1alpha1
kind: KollectTarget
metadata:
  name: helm-releases
  namespace: kollect-system
spec:
  profileRef: helm-releases
  labelSelector:
    matchLabels: {owner: helm}
    matchExpressions:
      - {key: status, operator: NotIn, values: [superseded, uninstalled]}
