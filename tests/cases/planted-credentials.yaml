# A credential, which starts with "hunter", wherever people put one. An API server takes all of this.
apiVersion: v1
kind: Namespace
metadata:
  name: planted
  annotations: {owner-token: hunter-namespace}
---
apiVersion: v1
kind: Secret
metadata: {name: login, namespace: planted}
stringData: {password: hunter-secret}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: app
  namespace: planted
  labels: {token: hunter-account-label}
  annotations: {keelhold.dev/note: hunter-account}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
  namespace: planted
  annotations:
    deploy-key: hunter-annotation
    keelhold.dev/exempt: single-replica-recreate
    keelhold.dev/exempt-reason: see https://me:hunter-reason@tickets.invalid
    keelhold.dev/note: hunter-own-prefix
    kubectl.kubernetes.io/last-applied-configuration: >-
      {"metadata": {"annotations": {"a": "hunter-applied-annotation"}}, "spec": {"typo": "hunter-applied-typo", "template":
      {"spec": {"containers": [{"name": "main", "args": ["hunter-applied-argument"], "env": "hunter-applied-env"}]}}}}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: app}}
  template:
    metadata:
      labels: {app: app}
      annotations: {vault/token: hunter-template, hunter-annotation-key: "1"}
    spec:
      serviceAccountName: app
      hostAliases: [{ip: 10.0.0.1, hostnames: [hunter-alias.invalid]}]
      dnsConfig: {options: [{name: key, value: hunter-dns}]}
      initContainers:
      - name: migrate
        image: me:hunter-image@registry.invalid/migrate:1
        command: [mysql, -phunter-short, --password, hunter-separate, "-----BEGIN hunter-pem"]
      containers:
      - name: main
        image: lab.invalid/app:1
        workingDir: /hunter-directory
        terminationMessagePath: /hunter-termination
        command: [/hunter-path/sh, -c]
        args:
        - |
          export TOKEN=hunter-script; ./hunter-name.sh
          exec app --leader-elect hunter-after-switch --token="hunter-quoted" --kubeconfig=/hunter-kubeconfig
        env:
        - {name: PASSWORD, value: hunter-env}
        - {name: DRIVER_USERNAME, value: hunter-driver-user}
        - {name: LEADER_ELECTION, value: hunter-switch}
        readinessProbe:
          httpGet: {port: 8080, path: "/healthz?key=hunter-path", host: hunter-host, httpHeaders: [{name: X-hunter-name, value: hunter-header}]}
        livenessProbe: {exec: {command: [redis-cli, -a, hunter-liveness]}}
        startupProbe: {grpc: {port: 9000, service: hunter-grpc}}
        lifecycle:
          postStart: {httpGet: {port: 8080, path: /hunter-post-start}}
          preStop: {exec: {command: [sh, -c, curl -u me:hunter-pre-stop]}}
        securityContext: {windowsOptions: {gmsaCredentialSpec: hunter-gmsa}}
        volumeMounts: [{name: csi, mountPath: /hunter-mount, subPath: hunter-sub-path}]
      - name: provisioner
        image: registry.k8s.io/sig-storage/csi-provisioner:v5.3.0
        args:
        - --csi-address=unix://hunter-address
        - --leader-election-namespace=https://me:hunter-namespace-flag@invalid
        - --leader-election-retry-period
        - --password=hunter-flag
        - --feature-gates=Topology=true,Key=hunter-gate
        - --pin=$(PIN)
        env: [{name: PIN, value: hunter-referred}]
      - name: certificates
        image: quay.io/jetstack/cert-manager-controller:v1.16.0
        args: [--config=/hunter-pattern]
      volumes:
      - {name: csi, csi: {driver: csi.invalid, volumeAttributes: {password: hunter-inline}}}
      - {name: flex, flexVolume: {driver: a/b, options: {password: hunter-flex}}}
      - {name: git, gitRepo: {repository: "https://me:hunter-git@git.invalid/a"}}
      - {name: nfs, nfs: {server: hunter-server, path: /hunter-export}}
      - {name: host, hostPath: {path: /hunter-host-path/plugins_registry}}
      - {name: token, projected: {sources: [{serviceAccountToken: {path: token, audience: hunter-audience}}]}}
      - name: scratch
        ephemeral:
          volumeClaimTemplate:
            metadata: {annotations: {key: hunter-ephemeral}}
            spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
status:
  conditions: [{type: ReplicaFailure, status: "True", message: a webhook refused hunter-condition}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: planted}
spec:
  serviceName: db
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: db, image: "lab.invalid/app:1", args: [--requirepass, hunter-set]}]}
  volumeClaimTemplates:
  - metadata: {name: data, annotations: {encryption-key: hunter-claim-template}}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, namespace: planted}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec: {containers: [{name: agent, image: "lab.invalid/app:1", args: [-license=hunter-daemon]}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: seed, namespace: planted}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: seed, image: "lab.invalid/app:1", args: ["postgres://me:hunter-job@db"]}]
---
apiVersion: v1
kind: Pod
metadata:
  name: bare
  namespace: planted
  annotations: {keelhold.dev/note: hunter-pod-annotation}
spec:
  containers:
  - name: main
    image: lab.invalid/app:1
    args: [hunter-pod]
    readinessProbe: {exec: {command: [sh, -c, "true hunter-pod-probe"]}}
  volumes: [{name: csi, csi: {driver: csi.invalid, volumeAttributes: {password: hunter-pod-volume}}}]
status:
  message: hunter-status
  conditions: [{type: Ready, status: "False", reason: hunter-pod-reason, message: hunter-pod-condition}]
  containerStatuses: [{name: main, lastState: {terminated: {exitCode: 1, message: hunter-last-words}}}]
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: planted}
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  mountOptions: [password=hunter-mount-option]
  csi: {driver: csi.invalid, volumeHandle: "smb://me:hunter-handle@share", volumeAttributes: {key: hunter-attribute}}
---
apiVersion: v1
kind: Service
metadata:
  name: outside
  namespace: planted
  annotations: {balancer/key: hunter-service}
spec: {type: ExternalName, externalName: hunter-external.invalid}
---
apiVersion: v1
kind: Node
metadata:
  name: planted
  annotations: {join-token: hunter-node}
spec: {providerID: "metal://me:hunter-provider@bmc", unschedulable: true}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: app, namespace: planted}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: app}
  maxReplicas: 1
  metrics:
  - type: External
    external: {metric: {name: queue, selector: {matchLabels: {key: hunter-metric}}}, target: {type: Value, value: "1"}}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: planted}
value: 1
description: hunter-description
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: planted}
rules: [{nonResourceURLs: [/hunter-url], verbs: [get]}]
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  name: lock
  namespace: planted
  annotations: {keelhold.dev/state: hunter-lease}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: planted}
webhooks:
- name: url.example.com
  clientConfig: {url: "https://hooks.invalid/hunter-webhook-url"}
  admissionReviewVersions: [v1]
  sideEffects: None
- name: service.example.com
  clientConfig: {service: {namespace: planted, name: outside, path: /hunter-webhook-path}}
  matchConditions: [{name: a, expression: "request.name != 'hunter-condition' && request.namespace != 'planted'"}]
  admissionReviewVersions: [v1]
  sideEffects: None
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: policies
  namespace: planted
  labels: {keelhold.dev/policies: "true"}
data:
  team.yaml: |
    # The appliance's password is hunter-comment.
    apiVersion: keelhold.dev/v1
    kind: Probe
    metadata: {name: appliance}
    spec: {url: "https://appliance.invalid/health?key=hunter-probe", allowedHosts: [appliance.invalid]}
    ---
    apiVersion: keelhold.dev/v1
    kind: Gate
    metadata: {name: appliance}
    spec:
      match: {names: [db]}
      okToStop: [{name: key, expression: "user != 'hunter-gate-expression'"}]
    ---
    apiVersion: keelhold.dev/v1
    kind: Policy
    metadata: {name: team, annotations: {key: hunter-policy}}
    spec:
      exemptions: [{rules: [single-replica], reason: hunter-exemption}]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: broken-policies
  namespace: planted
  labels: {keelhold.dev/policies: "true"}
data: {password: hunter-no-policy}
