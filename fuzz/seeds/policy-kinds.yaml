apiVersion: keelhold.dev/v1
kind: Policy
metadata: {name: short-holds}
spec:
  match: {namespaces: ["expiry-*"]}
  rules:
    delete-during-rollout: {action: deny, expiresAfter: 40s}
    missing-disruption-budget: {action: fix, expiresAfter: 5s}
---
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata: {name: widget}
spec:
  resource: {apiVersion: example.com/v1, kind: Widget}
  rollingOut: object.status.phase == 'Upgrading'
  replicas: {path: spec.replicas}
  strategy: {path: spec.strategy}
---
apiVersion: keelhold.dev/v1
kind: Gate
metadata: {name: plain}
spec:
  match:
    selector: {matchLabels: {gate: plain}}
---
apiVersion: keelhold.dev/v1
kind: Gate
metadata: {name: switched}
spec:
  match:
    selector: {matchLabels: {gate: switched}}
  holdExpiresAfter: 25s
  objects:
    switch: {apiVersion: example.com/v1, kind: Widget, name: switch}
  okToStop:
    - name: the switch is on
      expression: objects.switch.spec.enabled
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: a}
spec: {images: [a/b], versions: [">=1.2, <3"], overlap: never, election: {flag: --x, lease: {name: l}}}
