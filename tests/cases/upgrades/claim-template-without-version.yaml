# A version among the pods' labels does no harm.
# run: check --fail-on warn claim-template-without-version.yaml
# want: {"exit": 0, "never": "volumeClaimTemplates"}
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db, helm.sh/chart: db-1.0.0}}
    spec: {containers: [{name: db, image: 'example.com/db:1.0.0'}]}
  volumeClaimTemplates:
  - metadata: {name: data, labels: {app: db}}
