# A play that runs kubernetes.core.k8s_drain on one node after another, with `force`, `ignore_daemonsets` and
# `delete_emptydir_data`, and no `wait_timeout`. Source: kubernetes.core 6.3.0.
apiVersion: keelhold.dev/v1
kind: Upgrader
metadata:
  name: ansible
spec:
  title: Ansible
  asksAgain: never
  waitsUntilGone: false
