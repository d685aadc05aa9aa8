# Follows a MetroCluster switchover, which renames the storage VM (svm1 to svm1-mc, and back) and leaves
# spec.svm of a TridentBackendConfig wrong. Trident 22.10 and later need none of this: leave spec.svm out.
#
# This is not a pack, because only you know the hosts. Copy it, fill in allowedHosts and caBundle, and install with
#   resources: [{group: trident.netapp.io, version: v1, resource: tridentbackendconfigs, admission: false, patch: true}]
#   secrets: [{namespace: trident, names: [YOUR-BACKEND-SECRET]}]
apiVersion: keelhold.dev/v1
kind: Probe
metadata:
  name: ontap-svms
spec:
  forEach: {apiVersion: trident.netapp.io/v1, kind: TridentBackendConfig}
  when: object.spec.storageDriverName.startsWith('ontap') && has(object.spec.svm)
  urlExpression: "'https://' + object.spec.managementLIF + '/api/svm/svms?fields=name,uuid,state,subtype'"
  allowedHosts: [ontap.example.com]
  interval: 30s
  credentials:
    secretName: object.spec.credentials.name
    certificate: object.?spec.?clientCertificate.orValue('')
    certificateKey: clientCertificate
    privateKeyKey: clientPrivateKey
  paging: {items: records, next: _links.next.href}
---
apiVersion: keelhold.dev/v1
kind: Follow
metadata:
  name: metrocluster-svm
spec:
  probe: ontap-svms
  field: spec.svm
  candidates: >-
    reply.records.filter(svm, svm.state == 'running' && (
      svm.name.lowerAscii() == object.spec.svm.lowerAscii() ||
      svm.name.lowerAscii() == object.spec.svm.lowerAscii() + '-mc' ||
      svm.name.lowerAscii() + '-mc' == object.spec.svm.lowerAscii()
    )).map(svm, svm.name)
