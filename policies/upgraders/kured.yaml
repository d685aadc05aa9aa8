# After a drain that fails it uncordons the node, and tries again in its next period.
# Read, not run: kubereboot/kured 51220cc, cmd/kured.
apiVersion: keelhold.dev/v1
kind: Upgrader
metadata:
  name: kured
spec:
  precedence: -9
  nodeTakes: 30s
  asksEvery: 1s
  settings:
    - image: kured
      set:
        atOnce: "has(flags.concurrency) ? flags.concurrency[0] : null"
        givesUpAfter: flags[?'drain-timeout'].orValue([null])[0]
        then: "flags[?'force-reboot'].orValue(['false'])[0] == 'true' ? 'force' : 'fail'"
        pause: flags[?'lock-release-delay'].orValue([null])[0]
        blockingPods: flags[?'blocking-pod-selector'].orValue(null)
