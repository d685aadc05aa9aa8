# Read, not run: kubevirt/kubevirt d923fdb815 (after 1.9), under pkg: virt-api/webhooks/validating-webhook/admitters/
# pod-eviction-admitter.go, virt-operator/resource/generate/components/{webhooks,deployments}.go, virt-controller/watch/vm/vm.go,
# virt-controller/services/template.go. Version 1.5.0 gives an instance a budget, and 1.6.0 does not.
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: kubevirt-instance
spec:
  resource: {apiVersion: kubevirt.io/v1, kind: VirtualMachineInstance}
  guarded: false
  operators:
    - name: virt-controller
      selectors: [{matchLabels: {kubevirt.io: virt-controller}}]
    - name: virt-handler
      selectors: [{matchLabels: {kubevirt.io: virt-handler}}]
  pods:
    # The pod of a hotplugged disk is owned by the machine's pod, and ends with it.
    selector: {matchLabels: {kubevirt.io: hotplug-disk}}
    remade: NewName
    dispensable: pod.labels[?'kubevirt.io'].orValue('') == 'hotplug-disk' || peers.exists(p, p.ready)
  budgets:
    - names: [virt-api-pdb, virt-controller-pdb]
      help: Repair the other pod, or give it a node that spec.infra.nodePlacement of the KubeVirt resource allows
  webhooks: ["*-eviction-interceptor.kubevirt.io"]
  related:
    installation:
      resource: {apiVersion: kubevirt.io/v1, kind: KubeVirt}
      allNamespaces: true
    machine:
      resource: {apiVersion: kubevirt.io/v1, kind: VirtualMachine}
      nameField: metadata.name
  drain:
    - when: pod.labels[?'kubevirt.io'].orValue('') == 'hotplug-disk'
      then: Stop
    - when: >-
        object.?status.?conditions.orValue([]).exists(c, c.type == 'LiveMigratable' && c.status == 'True') &&
        (has(object.spec.evictionStrategy) ? object.spec.evictionStrategy.startsWith('LiveMigrate') :
          related.installation.exists(k, k.?spec.?configuration.?evictionStrategy.orValue('').startsWith('LiveMigrate')))
      then: Migrate
      cause: a live migration needs a second pod on another node
      help: >-
        Make room for the machine on another node. With spec.template.spec.evictionStrategy None in its VirtualMachine,
        a drain shuts it down instead
    - when: >-
        has(object.spec.evictionStrategy) ? object.spec.evictionStrategy == 'LiveMigrate' :
          related.installation.exists(k, k.?spec.?configuration.?evictionStrategy.orValue('') == 'LiveMigrate')
      then: Hold
      cause: its evictionStrategy is LiveMigrate, but it is not migratable
      detail: object.?status.?conditions.orValue([]).filter(c, c.type == 'LiveMigratable').map(c, c.?reason.orValue(''))
      help: >-
        Give it ReadWriteMany disks and no device of the host. Or set spec.template.spec.evictionStrategy of its
        VirtualMachine to LiveMigrateIfPossible and restart it; a drain then shuts it down
    - when: >-
        has(object.spec.evictionStrategy) ? object.spec.evictionStrategy == 'External' :
          related.installation.exists(k, k.?spec.?configuration.?evictionStrategy.orValue('') == 'External')
      then: Hold
      cause: its evictionStrategy is External, so it stays until another controller moves or stops it
      help: Check that this controller runs, or change spec.template.spec.evictionStrategy of its VirtualMachine
    - when: size(object.?metadata.?ownerReferences.orValue([])) == 0
      then: Stop
      help: &keep-running >-
        Run it from a VirtualMachine with spec.runStrategy Always, or let it migrate with evictionStrategy LiveMigrate
        and ReadWriteMany disks
    - when: >-
        object.metadata.ownerReferences.exists(o, o.kind == 'VirtualMachineInstanceReplicaSet') ||
        related.machine.exists(m, m.spec.?running.orValue(false) || m.spec.?runStrategy.orValue('') == 'Always')
      then: Budget
      help: Set spec.template.spec.evictionStrategy of its VirtualMachine to LiveMigrate, with ReadWriteMany disks
    - when: related.machine.exists(m, m.spec.?runStrategy.orValue('') == 'RerunOnFailure')
      then: Unknown
      cause: a drain shuts it down, and with runStrategy RerunOnFailure it starts again only if that counts as a failure
      help: *keep-running
    - then: Stop
      help: *keep-running
---
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: kubevirt-machine
spec:
  resource: {apiVersion: kubevirt.io/v1, kind: VirtualMachine}
  guarded: false
  rollingOut: object.?status.?printableStatus.orValue('') == 'Migrating'
  pods: {}
  blocksDrains:
    - when: >-
        object.?spec.?template.?spec.?evictionStrategy.orValue('') == 'LiveMigrate' &&
        (object.?status.?conditions.orValue([]).exists(c, c.type == 'LiveMigratable' && c.status == 'False') ||
         object.spec.?dataVolumeTemplates.orValue([]).exists(d,
           d.?spec.?storage.?accessModes.or(d.?spec.?pvc.?accessModes).orValue([]) == ['ReadWriteOnce']))
      path: spec.template.spec.evictionStrategy
      cause: its evictionStrategy is LiveMigrate, but it is not migratable
      help: >-
        Give it ReadWriteMany disks and no device of the host. Or set spec.template.spec.evictionStrategy to
        LiveMigrateIfPossible; a drain then shuts it down
