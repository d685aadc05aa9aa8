# An installer pod has no owner, and its end is no outage.
# run: rehearse drain n1 --from installer.yaml
# want: {"outcome": ["safe"]}
{apiVersion: v1, kind: Node, metadata: {name: n1}, status: {allocatable: {cpu: '4', pods: '110'}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2}, status: {allocatable: {cpu: '4', pods: '110'}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: installer-18-n1, namespace: openshift-kube-apiserver, labels: {app: installer}}, spec: {nodeName: n1, containers: [{name: main, image: example.com/image}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
