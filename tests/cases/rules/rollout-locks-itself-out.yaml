# A Rollout serves a fail-closed webhook that covers its own pods.
# run: check --fail-on warn rollout-locks-itself-out.yaml
# want: {"rule": "webhook-lockout", "says": "(?s)\"kind\": \"Rollout\".*none can come back", "never": "\"Deployment\"|single-replica|maxUnavailable"}
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: guard, namespace: team}
spec:
  selector: {matchLabels: {app: guard}}
  template:
    metadata: {labels: {app: guard}}
    spec: {containers: [{name: main, image: example.com/app:1}]}
---
apiVersion: v1
kind: Service
metadata: {name: guard, namespace: team}
spec: {selector: {app: guard}, ports: [{port: 443}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: guard}
webhooks:
- name: guard.example.com
  failurePolicy: Fail
  clientConfig: {service: {namespace: team, name: guard}}
  rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]
