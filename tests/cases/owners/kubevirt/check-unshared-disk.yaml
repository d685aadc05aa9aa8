# A machine must migrate, and its disk cannot follow.
# run: check --fail-on warn check-unshared-disk.yaml
# want: {"rule": "blocking-disruption-budget", "exit": 1, "says": "evictionStrategy"}
---
{apiVersion: kubevirt.io/v1, kind: VirtualMachine, metadata: {name: vm, namespace: shop}, spec: {runStrategy: Always, dataVolumeTemplates: [{metadata: {name: vm}, spec: {storage: {accessModes: [ReadWriteOnce]}}}], template: {spec: {evictionStrategy: LiveMigrate}}}}
