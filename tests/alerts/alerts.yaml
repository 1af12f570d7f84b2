# For 'make test-alerts'. Each case has a healthy series beside the bad one, and a time at which it is too early.
rule_files: [../../config/monitoring/alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'cagraft_claim_duration_seconds_count', values: 0+0x20}
    alert_rule_test:
      - {alertname: CagraftAbsent, eval_time: 30m}
      - alertname: CagraftAbsent
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "No cagraft process is being scraped, so bundles may not be kept current."}

  - interval: 1m
    input_series:
      - {series: 'cagraft_condition{name="bad",type="Ready"}', values: 0+0x90}
      - {series: 'cagraft_condition{name="good",type="Ready"}', values: 1+0x90}
      - {series: 'cagraft_condition{name="good",type="Contested"}', values: 0+0x90}
    alert_rule_test:
      - {alertname: CAInjectionNotReady, eval_time: 9m}
      - alertname: CAInjectionNotReady
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, name: "bad", type: "Ready"}
            exp_annotations: {summary: "CAInjection bad is not Ready; 'kubectl get cainj -A' gives the cause."}

  - interval: 1m
    input_series:
      - {series: 'cagraft_slots{name="bad",verified="False"}', values: 1+0x90}
      - {series: 'cagraft_slots{name="good",verified="False"}', values: 0+0x90}
      - {series: 'cagraft_slots{name="good",verified="Unknown"}', values: 1+0x90}
    alert_rule_test:
      - {alertname: WebhookCallsFail, eval_time: 1m}
      - alertname: WebhookCallsFail
        eval_time: 2m
        exp_alerts:
          - exp_labels: {severity: critical, name: "bad", verified: "False"}
            exp_annotations: {summary: "Calls to a server of bad fail; 'cagraft check' names its webhooks, and the cause."}

  - interval: 1m
    input_series:
      - {series: 'cagraft_serving_certificate_overdue_timestamp_seconds{name="bad"}', values: -1+0x90}
      - {series: 'cagraft_serving_certificate_overdue_timestamp_seconds{name="good"}', values: 86400+0x90}
    alert_rule_test:
      - {alertname: ServingCertificateExpiresSoon, eval_time: 59m}
      - alertname: ServingCertificateExpiresSoon
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, name: "bad"}
            exp_annotations: {summary: "A serving certificate of bad is near its end; renew it, or restart a server that has not reloaded."}

  - interval: 1m
    input_series:
      - {series: 'cagraft_cas_held_back{name="bad"}', values: 1+0x90}
      - {series: 'cagraft_cas_held_back{name="good"}', values: 0+0x90}
    alert_rule_test:
      - {alertname: CAKeptPastItsOverlap, eval_time: 59m}
      - alertname: CAKeptPastItsOverlap
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: warning, name: "bad"}
            exp_annotations: {summary: "A server still needs a replaced CA of CAInjection bad; its Ready message names the server."}

  - interval: 1m
    input_series:
      - {series: 'cagraft_slots{name="bad",verified="True"}', values: 0+0x90}
      - {series: 'cagraft_slots{name="bad",verified="Unknown"}', values: 0+0x90}
      - {series: 'cagraft_slots{name="good",verified="True"}', values: 0+0x90}
      - {series: 'cagraft_slots{name="cert-manager.io/inject-ca-from=team/moot",verified="True"}', values: 0+0x90}
      - {series: 'cagraft_slots{name="good",verified="Unknown"}', values: 1+0x90}
    alert_rule_test:
      - {alertname: CAInjectionServesNothing, eval_time: 29m}
      - alertname: CAInjectionServesNothing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, name: "bad"}
            exp_annotations: {summary: "CAInjection bad serves no slot; correct spec.targets if a Service was renamed, and otherwise delete it."}

  - interval: 1m
    input_series:
      - {series: 'cagraft_condition{name="bad",type="OwnershipReleased"}', values: 0+0x90}
      - {series: 'cagraft_condition{name="good",type="OwnershipReleased"}', values: 1+0x90}
    alert_rule_test:
      - {alertname: CAInjectionBlocksUpgrades, eval_time: 29m}
      - alertname: CAInjectionBlocksUpgrades
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, name: "bad", type: "OwnershipReleased"}
            exp_annotations: {summary: "Another manager's claim on a slot of bad would block an upgrade; run 'cagraft check'."}

  - interval: 1m
    input_series:
      - {series: 'cagraft_crds_at_risk{name="bad",force="true"}', values: 1+0x90}
      - {series: 'cagraft_crds_at_risk{name="good",force="true"}', values: 0+0x90}
      - {series: 'cagraft_crds_at_risk{name="good",force="unknown"}', values: 1+0x90}
    alert_rule_test:
      - {alertname: CRDAtRiskOfDataLoss, eval_time: 0m}
      - alertname: CRDAtRiskOfDataLoss
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, name: "bad", force: "true"}
            exp_annotations: {summary: "The objects of a CRD of bad lose fields, or would be deleted by a rejected upgrade; 'cagraft check' gives the remedy."}

  - interval: 1m
    input_series:
      - {series: 'cagraft_condition{name="bad",type="Contested"}', values: 1+0x90}
      - {series: 'cagraft_condition{name="good",type="Contested"}', values: 0+0x90}
    alert_rule_test:
      - {alertname: CAInjectionContested, eval_time: 4m}
      - alertname: CAInjectionContested
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, name: "bad", type: "Contested"}
            exp_annotations: {summary: "Another writer keeps undoing CAInjection bad; its Contested condition gives the remedy."}

  - interval: 1m
    input_series:
      - {series: 'cagraft_guard_failing{kind="APIService"}', values: 1+0x90}
      - {series: 'cagraft_guard_failing{kind="CustomResourceDefinition"}', values: 0+0x90}
    alert_rule_test:
      - {alertname: CagraftGuardNotInEffect, eval_time: 4m}
      - alertname: CagraftGuardNotInEffect
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, kind: "APIService"}
            exp_annotations: {summary: "cagraft runs with --guard, but the API server is not seen to keep the bundle of a APIService; install config/components/guard."}

  - interval: 1m
    input_series:
      - {series: 'cagraft_annotated_targets{annotation="bad",state="Failed"}', values: 1+0x90}
      - {series: 'cagraft_annotated_targets{annotation="good",state="Failed"}', values: 0+0x90}
      - {series: 'cagraft_annotated_targets{annotation="good",state="Injected"}', values: 1+0x90}
    alert_rule_test:
      - {alertname: AnnotatedTargetNotInjected, eval_time: 9m}
      - alertname: AnnotatedTargetNotInjected
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, annotation: "bad", state: "Failed"}
            exp_annotations: {summary: "Targets with bad lack a current bundle; their events give the cause."}

  - interval: 1m
    input_series:
      - {series: 'cagraft_bundle_overdue_timestamp_seconds{name="bad"}', values: -1+0x90}
      - {series: 'cagraft_bundle_overdue_timestamp_seconds{name="good"}', values: 86400+0x90}
    alert_rule_test:
      - {alertname: CABundleExpiresSoon, eval_time: 59m}
      - alertname: CABundleExpiresSoon
        eval_time: 1h
        exp_alerts:
          - exp_labels: {severity: critical, name: "bad"}
            exp_annotations: {summary: "A CA of bad is near its end; renew it, or add the renewed one as a source."}

  - interval: 1m
    input_series:
      - {series: 'cagraft_claim_duration_seconds_bucket{le="1"}', values: 0+1x30 30+0x60}
      - {series: 'cagraft_claim_duration_seconds_bucket{le="5"}', values: 0+1x90}
      - {series: 'cagraft_claim_duration_seconds_bucket{le="+Inf"}', values: 0+1x90}
    alert_rule_test:
      - {alertname: CagraftHoldsClaimsLong, eval_time: 30m}
      - alertname: CagraftHoldsClaimsLong
        eval_time: 50m
        exp_alerts:
          - exp_labels: {severity: info}
            exp_annotations: {summary: "cagraft takes over a second to release its claims; lower --concurrent, or look at the API server."}
