# The StatefulSet owns the budget, but the operator writes it.
# run: rehearse drain n1 --from xtradb-member-down.yaml
# want: {"workload": "shop/db-pxc", "outcome": ["stuck"], "says": "spec.pxc.size.*quorum"}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {kubernetes.io/hostname: n2}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n3, labels: {kubernetes.io/hostname: n3}}}
---
{apiVersion: pxc.percona.com/v1, kind: PerconaXtraDBCluster, metadata: {name: db, namespace: shop, uid: perconaxtradbcluster-db}, spec: {pxc: {size: 3}}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db-pxc, namespace: shop, uid: statefulset-db-pxc, ownerReferences: [{apiVersion: pxc.percona.com/v1, kind: PerconaXtraDBCluster, name: db, uid: perconaxtradbcluster-db, controller: true}]}, spec: {replicas: 3, selector: {matchLabels: {app.kubernetes.io/instance: db, app.kubernetes.io/component: pxc}}, template: {metadata: {labels: {app.kubernetes.io/instance: db, app.kubernetes.io/component: pxc}}, spec: {containers: [{name: main, image: 'example.com/percona:8'}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: db-pxc-0, namespace: shop, labels: {app.kubernetes.io/instance: db, app.kubernetes.io/component: pxc}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db-pxc, uid: statefulset-db-pxc, controller: true}]}, spec: {nodeName: n1, containers: [{name: main, image: 'example.com/percona:8'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: db-pxc-1, namespace: shop, labels: {app.kubernetes.io/instance: db, app.kubernetes.io/component: pxc}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db-pxc, uid: statefulset-db-pxc, controller: true}]}, spec: {nodeName: n2, containers: [{name: main, image: 'example.com/percona:8'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'False'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: db-pxc-2, namespace: shop, labels: {app.kubernetes.io/instance: db, app.kubernetes.io/component: pxc}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db-pxc, uid: statefulset-db-pxc, controller: true}]}, spec: {nodeName: n3, containers: [{name: main, image: 'example.com/percona:8'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: db-pxc, namespace: shop, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db-pxc, uid: statefulset-db-pxc, controller: true}]}, spec: {maxUnavailable: 1, selector: {matchLabels: {app.kubernetes.io/instance: db, app.kubernetes.io/component: pxc}}}}
