# Lets cagraft's events reach notification-controller. Apply it only beside Flux's
# own NetworkPolicies: as the only one, it would shut Flux's controllers out.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: allow-cagraft-events
spec:
  podSelector:
    matchLabels:
      app: notification-controller
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: cagraft-system
          podSelector:
            matchLabels:
              app.kubernetes.io/name: cagraft
      ports:
        - {protocol: TCP, port: 9090}
