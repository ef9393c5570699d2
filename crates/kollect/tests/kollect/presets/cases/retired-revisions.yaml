apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: cart-old
  namespace: shop
  ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: Rollout, name: cart, controller: true}]
spec: {replicas: 0, template: {spec: {containers: [{name: app, image: "example.com/cart:1"}]}}}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: cart-new
  namespace: shop
  ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: Rollout, name: cart, controller: true}]
spec: {replicas: 2, template: {spec: {containers: [{name: app, image: "example.com/cart:2"}]}}}
---
apiVersion: v1
kind: ReplicationController
metadata:
  name: search-1
  namespace: shop
  ownerReferences: [{apiVersion: apps.openshift.io/v1, kind: DeploymentConfig, name: search, controller: true}]
spec: {replicas: 0, template: {spec: {containers: [{name: app, image: "example.com/search:1"}]}}}
---
apiVersion: v1
kind: ReplicationController
metadata:
  name: search-2
  namespace: shop
  ownerReferences: [{apiVersion: apps.openshift.io/v1, kind: DeploymentConfig, name: search, controller: true}]
spec: {replicas: 2, template: {spec: {containers: [{name: app, image: "example.com/search:2"}]}}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: thumbs-00001-deployment
  namespace: shop
  ownerReferences: [{apiVersion: serving.knative.dev/v1, kind: Revision, name: thumbs-00001, controller: true}]
spec: {replicas: 0, template: {spec: {containers: [{name: app, image: "example.com/thumbs:1"}]}}}
---
# No controller has retired it.
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: paused, namespace: shop}
spec: {replicas: 0, template: {spec: {containers: [{name: app, image: "example.com/paused:1"}]}}}
