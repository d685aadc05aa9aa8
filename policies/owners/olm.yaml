# Read, not run: operator-framework/operator-lifecycle-manager 00e57bdfc2: pkg/controller/registry/reconciler/grpc.go.
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: olm-catalog-source
spec:
  resource: {apiVersion: operators.coreos.com/v1alpha1, kind: CatalogSource}
  guarded: false
  operators:
    - name: OLM's catalog operator
      selectors: [{matchLabels: {app: catalog-operator}}]
  # In older releases the pod's owner reference is not a controlling one.
  pods:
    nameLabel: olm.catalogSource
    remade: SameName
  drain:
    - then: Budget
      help: A catalog has one pod. Installed operators keep running without it, and only installs and updates wait
