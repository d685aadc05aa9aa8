groups:
  - name: keelhold
    rules:
      - alert: KeelholdHasNoLeader
        expr: absent(keelhold_leader == 1)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Keelhold is down or has no leader, so budgets and findings are not kept current.
      - alert: KeelholdSwitchedOff
        expr: min(keelhold_webhook_registered) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A webhook configuration of Keelhold is missing, so the API server does not call it.
      - alert: KeelholdStalled
        expr: max by (reconciler) (keelhold_reconciler_stalled) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Keelhold's {{ $labels.reconciler }} reconciler is stalled. Look for a slow API server in its log.
      - alert: KeelholdNotJudging
        expr: sum(rate(keelhold_unjudged_total{reason=~"timeout|busy|fault|lookup"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Requests have passed because Keelhold could not decide them. Its log names each.
      - alert: KeelholdPolicyInvalid
        expr: min(keelhold_policy_valid) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Keelhold cannot load its latest policies, and runs on the last good ones.
      - alert: KeelholdDegraded
        expr: max(keelhold_problems) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Keelhold has a standing problem. The Events of its policy ConfigMap say which.
      - alert: KeelholdCertificateExpiring
        expr: min(keelhold_certificate_expiry_timestamp_seconds) - time() < 7 * 86400
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: Keelhold's certificate expires within a week.
      - alert: KeelholdSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(keelhold_admission_duration_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Keelhold's decisions take over half a second, so its lookups are slow.
      - alert: KeelholdRolloutStuck
        expr: sum(keelhold_findings{rule="stuck-rollout", action!="exempt"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A controller's rollout is stuck. `keelhold audit -A --all` names the pod that holds it.
      - alert: KeelholdControllerDown
        expr: sum(keelhold_findings{rule="controller-down", action!="exempt"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A controller is down. `keelhold audit -A` and the Events of the workload name the cause.
      - alert: KeelholdControllerUnelected
        expr: sum(keelhold_findings{rule="missing-leader-election", action=~"warn|fix|deny"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A controller can run two pods without a leader election. `keelhold audit -A` names it.
      - alert: KeelholdGateShut
        expr: sum by (gate) (rate(keelhold_gate_holds_total{mode="enforce"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The gate {{ $labels.gate }} has been holding updates for 15 minutes.
      - alert: KeelholdHoldExpired
        expr: sum by (rule) (increase(keelhold_expired_holds_total{mode="enforce"}[15m])) > 0
        labels: {severity: critical}
        annotations:
          summary: A drain went on although pods were not back, because a hold of {{ $labels.rule }} expired. `keelhold watch` shows what is down.
