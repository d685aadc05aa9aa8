# A play that runs kubernetes.core.k8s_drain on one node after another.
apiVersion: keelhold.dev/v1
kind: Upgrader
metadata:
  name: ansible
spec:
  title: Ansible
  asksAgain: never
