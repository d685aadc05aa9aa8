# One machine can migrate, and the other need not.
# run: check --fail-on warn check-no-hold.yaml
# want: {"exit": 0, "never": "disruption-budget"}
---
{apiVersion: kubevirt.io/v1, kind: VirtualMachine, metadata: {name: shared, namespace: shop}, spec: {runStrategy: Always, dataVolumeTemplates: [{metadata: {name: shared}, spec: {storage: {accessModes: [ReadWriteMany]}}}], template: {spec: {evictionStrategy: LiveMigrate}}}}
---
{apiVersion: kubevirt.io/v1, kind: VirtualMachine, metadata: {name: lenient, namespace: shop}, spec: {runStrategy: Always, dataVolumeTemplates: [{metadata: {name: lenient}, spec: {storage: {accessModes: [ReadWriteOnce]}}}], template: {spec: {evictionStrategy: LiveMigrateIfPossible}}}}
