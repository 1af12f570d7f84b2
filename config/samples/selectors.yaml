# Two sources merged, and targets picked by name and by label.
apiVersion: cagraft.dev/v1alpha1
kind: CAInjection
metadata:
  name: widgets
spec:
  sources:
    - secret:
        name: webhook-tls
    - configMap:
        name: roots
        key: ca.pem
  targets:
    - kind: CustomResourceDefinition
      name: "widgets.*.example.com"
    - kind: ValidatingWebhookConfiguration
      labelSelector:
        matchLabels:
          kustomize.toolkit.fluxcd.io/name: widgets
      webhooks: [validate.widgets.example.com]
  fieldOwnership:
    takeOverFrom: [cainjector, cert-manager-cainjector, widget-operator]
    onConflict: Yield
  interval: 30m
