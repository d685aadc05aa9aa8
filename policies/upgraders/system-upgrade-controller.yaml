# It drains only if its Plan says so. The limit is the Job's deadline in the shipped manifest.
# Read, not run: rancher/system-upgrade-controller d357e23, pkg/upgrade.
apiVersion: keelhold.dev/v1
kind: Upgrader
metadata:
  name: system-upgrade-controller
spec:
  signs: [{label: plan.upgrade.cattle.io/*}]
  precedence: -7
  nodeTakes: 10s
  passesOver: [barePod]
  asksAgain: always
  givesUpAfter: 15m
  # The upgrade itself must fit in the Job's deadline too, and a Plan can shorten that.
  longestHold: 225s
  settings:
    - resource: {apiVersion: upgrade.cattle.io/v1, kind: Plan}
      selectorField: spec.nodeSelector
      set:
        atOnce: object.?spec.?concurrency.orValue(null)
        removesPods: >-
          !object.?spec.?drain.hasValue() ? 'never' : object.spec.drain.?disableEviction.orValue(false) ? 'delete' : 'evict'
        passesOver: >-
          (object.?spec.?drain.?force.orValue(false) ? [] : ['barePod']) +
          (object.?spec.?drain.?deleteEmptydirData.orValue(true) ? [] : ['emptyDir'])
        # The drain's timeout is a duration, or a number of nanoseconds.
        givesUpAfter: >-
          [object.?spec.?drain.?timeout.orValue(0)].map(timeout,
            type(timeout) == string ? timeout :
            timeout > 0 ? string(timeout / 1000000000) + 's' :
            string(object.?spec.?jobActiveDeadlineSecs.orValue(900)) + 's')[0]
        pause: object.?spec.?postCompleteDelay.orValue(null)
      help: Raise its spec.concurrency
