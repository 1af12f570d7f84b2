# Every webhook, conversion webhook and APIService that calls the Service
# widget-webhook gets the ca.crt of the Secret webhook-tls.
apiVersion: cagraft.dev/v1alpha1
kind: CAInjection
metadata:
  name: widgets
spec:
  sources:
    - secret:
        name: webhook-tls
  targets:
    - service: widget-webhook
