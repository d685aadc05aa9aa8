# Two members and an arbiter keep a majority without any one of them.
# run: rehearse drain n1 --from mongodb-arbiter.yaml
# want: {"outcome": ["safe"], "finishes": true, "says": "election"}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {kubernetes.io/hostname: n2}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n3, labels: {kubernetes.io/hostname: n3}}}
---
{apiVersion: psmdb.percona.com/v1, kind: PerconaServerMongoDB, metadata: {name: db, namespace: shop, uid: perconaservermongodb-db}, spec: {replsets: [{name: rs0, size: 2}]}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db-rs0, namespace: shop, uid: statefulset-db-rs0, ownerReferences: [{apiVersion: psmdb.percona.com/v1, kind: PerconaServerMongoDB, name: db, uid: perconaservermongodb-db, controller: true}]}, spec: {replicas: 2, selector: {matchLabels: {app.kubernetes.io/instance: db, app.kubernetes.io/component: mongod, app.kubernetes.io/replset: rs0}}, template: {metadata: {labels: {app.kubernetes.io/instance: db, app.kubernetes.io/component: mongod, app.kubernetes.io/replset: rs0}}, spec: {containers: [{name: main, image: 'example.com/percona:8'}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: db-rs0-0, namespace: shop, labels: {app.kubernetes.io/instance: db, app.kubernetes.io/component: mongod, app.kubernetes.io/replset: rs0}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db-rs0, uid: statefulset-db-rs0, controller: true}]}, spec: {nodeName: n1, containers: [{name: main, image: 'example.com/percona:8'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: db-rs0-1, namespace: shop, labels: {app.kubernetes.io/instance: db, app.kubernetes.io/component: mongod, app.kubernetes.io/replset: rs0}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db-rs0, uid: statefulset-db-rs0, controller: true}]}, spec: {nodeName: n2, containers: [{name: main, image: 'example.com/percona:8'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: db-rs0, namespace: shop, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db-rs0, uid: statefulset-db-rs0, controller: true}]}, spec: {maxUnavailable: 1, selector: {matchLabels: {app.kubernetes.io/instance: db, app.kubernetes.io/component: mongod, app.kubernetes.io/replset: rs0}}}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db-rs0-arbiter, namespace: shop, uid: statefulset-db-rs0-arbiter, ownerReferences: [{apiVersion: psmdb.percona.com/v1, kind: PerconaServerMongoDB, name: db, uid: perconaservermongodb-db, controller: true}]}, spec: {replicas: 1, selector: {matchLabels: {app.kubernetes.io/instance: db, app.kubernetes.io/component: arbiter, app.kubernetes.io/replset: rs0}}, template: {metadata: {labels: {app.kubernetes.io/instance: db, app.kubernetes.io/component: arbiter, app.kubernetes.io/replset: rs0}}, spec: {containers: [{name: main, image: 'example.com/percona:8'}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: db-rs0-arbiter-0, namespace: shop, labels: {app.kubernetes.io/instance: db, app.kubernetes.io/component: arbiter, app.kubernetes.io/replset: rs0}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db-rs0-arbiter, uid: statefulset-db-rs0-arbiter, controller: true}]}, spec: {nodeName: n3, containers: [{name: main, image: 'example.com/percona:8'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: db-rs0-arbiter, namespace: shop, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db-rs0-arbiter, uid: statefulset-db-rs0-arbiter, controller: true}]}, spec: {maxUnavailable: 1, selector: {matchLabels: {app.kubernetes.io/instance: db, app.kubernetes.io/component: arbiter, app.kubernetes.io/replset: rs0}}}}
