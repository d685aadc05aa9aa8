# A fail-closed webhook covers only the creation of its own ReplicaSets. An evicted pod comes back from the one that exists.
# run: check lockout-of-rollouts-only.yaml
# want: {"rule": "webhook-lockout", "says": "no rollout can go on", "never": "none can come back"}
apiVersion: apps/v1
kind: Deployment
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
  rules: [{operations: [CREATE], apiGroups: [apps], apiVersions: [v1], resources: [replicasets]}]
