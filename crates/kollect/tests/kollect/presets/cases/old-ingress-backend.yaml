apiVersion: networking.k8s.io/v1beta1
kind: Ingress
metadata: {name: cart, namespace: shop}
spec:
  backend: {serviceName: sorry, servicePort: 80}
  rules:
    - host: shop.example.com
      http: {paths: [{path: /, backend: {serviceName: cart, servicePort: 80}}]}
