# A release as a chart renders it.
---
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: widgets
  annotations:
    cert-manager.io/inject-ca-from: widget-system/serving
webhooks:
  - name: validate.widgets.example.com
    clientConfig:
      caBundle: ${CA}
      service: {namespace: widget-system, name: webhook}
  - name: audit.widgets.example.com
    clientConfig:
      url: https://audit.example.com
---
apiVersion: v1
kind: List
items:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: widgets.example.com
      annotations:
        cert-manager.io/inject-ca-from: widget-system/serving
  - apiVersion: apiregistration.k8s.io/v1
    kind: APIService
    metadata:
      name: v1.metrics.example.com
      annotations:
        cert-manager.io/inject-apiserver-ca: true
    spec:
      service: {namespace: metrics, name: api}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: unrendered
  annotations:
    cert-manager.io/inject-ca-from: $(CERTIFICATE_NAMESPACE)/$(CERTIFICATE_NAME)
