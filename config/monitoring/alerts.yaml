# Prometheus rules. The chart has them as a PrometheusRule.
# For one of cainjector's annotations, name is that annotation with its value, and there is no namespace.
groups:
  - name: cagraft
    rules:
      - alert: CagraftAbsent
        expr: absent(cagraft_claim_duration_seconds_count)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: No cagraft process is being scraped, so bundles may not be kept current.
      - alert: CAInjectionNotReady
        expr: cagraft_condition{type="Ready"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "CAInjection {{ $labels.name }} is not Ready; 'kubectl get cainj -A' gives the cause."
      - alert: WebhookCallsFail
        expr: cagraft_slots{verified="False"} > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Calls to a server of {{ $labels.name }} fail; 'cagraft check' names its webhooks, and the cause."
      - alert: ServingCertificateExpiresSoon
        expr: cagraft_serving_certificate_overdue_timestamp_seconds < time()
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "A serving certificate of {{ $labels.name }} is near its end; renew it, or restart a server that has not reloaded."
      - alert: CAKeptPastItsOverlap
        expr: cagraft_cas_held_back > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "A server still needs a replaced CA of CAInjection {{ $labels.name }}; its Ready message names the server."
      - alert: CAInjectionServesNothing
        expr: sum without (verified) (cagraft_slots{name!~"cert-manager.io/.*"}) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "CAInjection {{ $labels.name }} serves no slot; correct spec.targets if a Service was renamed, and otherwise delete it."
      - alert: CAInjectionBlocksUpgrades
        expr: cagraft_condition{type="OwnershipReleased"} == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Another manager's claim on a slot of {{ $labels.name }} would block an upgrade; run 'cagraft check'."
      - alert: CRDAtRiskOfDataLoss
        expr: cagraft_crds_at_risk{force="true"} > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The objects of a CRD of {{ $labels.name }} lose fields, or would be deleted by a rejected upgrade; 'cagraft check' gives the remedy."
      - alert: CAInjectionContested
        expr: cagraft_condition{type="Contested"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Another writer keeps undoing CAInjection {{ $labels.name }}; its Contested condition gives the remedy."
      - alert: CagraftGuardNotInEffect
        expr: cagraft_guard_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "cagraft runs with --guard, but the API server is not seen to keep the bundle of a {{ $labels.kind }}; install config/components/guard."
      - alert: AnnotatedTargetNotInjected
        expr: cagraft_annotated_targets{state="Failed"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Targets with {{ $labels.annotation }} lack a current bundle; their events give the cause."
      - alert: CABundleExpiresSoon
        expr: cagraft_bundle_overdue_timestamp_seconds < time()
        for: 1h
        labels: {severity: critical}
        annotations:
          summary: "A CA of {{ $labels.name }} is near its end; renew it, or add the renewed one as a source."
      - alert: CagraftHoldsClaimsLong
        expr: histogram_quantile(0.9, sum by (le) (rate(cagraft_claim_duration_seconds_bucket[1h]))) > 1
        labels: {severity: info}
        annotations:
          summary: cagraft takes over a second to release its claims; lower --concurrent, or look at the API server.
