---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cart, namespace: shop, uid: 00000000-0000-4000-8000-000000000001}
spec: {replicas: 2, template: {spec: {containers: [{name: app, image: "cart:2"}]}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: pay, namespace: shop, uid: 00000000-0000-4000-8000-000000000003}
spec: {replicas: 3, template: {spec: {containers: [{name: app, image: "pay:1"}]}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop, annotations: {owner: 'Café <web> & "co"', public: 'no'}}
spec: {replicas: 0, template: {spec: {containers: [{name: app, image: "web:1"}]}}}
