# Ingresses, gateways, meshes, and other add-ons whose names do not say that they are controllers.
# Built into the binary. None of these takes an injected flag.
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: istiod}
spec:
  images: [docker.io/istio/pilot, gcr.io/istio-release/pilot, registry.istio.io/release/pilot, registry.istio.io/testing/pilot]
  overlap: safe
---
# The same image is every meshed pod's sidecar, where its mode is `sidecar`.
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: istio-gateway}
spec:
  images: [docker.io/istio/proxyv2, gcr.io/istio-release/proxyv2, registry.istio.io/release/proxyv2, registry.istio.io/testing/proxyv2]
  withArgs: [router]
  role: proxy
  overlap: safe
  delaysShutdown: true
---
# Istio's injector replaces this placeholder with the proxy.
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: istio-injected-gateway}
spec:
  images: [auto]
  role: proxy
  overlap: safe
  delaysShutdown: true
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: istio-node-agents}
spec:
  images: [docker.io/istio/install-cni, docker.io/istio/ztunnel, gcr.io/istio-release/install-cni, gcr.io/istio-release/ztunnel]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: linkerd-control-plane}
spec:
  images: [cr.l5d.io/linkerd/controller, cr.l5d.io/linkerd/policy-controller]
  overlap: safe
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: traefik}
spec:
  images: [docker.io/library/traefik, ghcr.io/traefik/traefik, docker.io/rancher/mirrored-library-traefik, traefik]
  role: proxy
  overlap: safe
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: traefik-with-grace}
spec:
  images: [docker.io/library/traefik, ghcr.io/traefik/traefik, docker.io/rancher/mirrored-library-traefik, traefik]
  withArgs: ["*.request*ccept*race*imeout=*"]
  role: proxy
  overlap: safe
  delaysShutdown: true
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: contour}
spec:
  images: [ghcr.io/projectcontour/contour]
  withArgs: [serve]
  overlap: safe
---
# Runs beside each of Contour's Envoys.
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: contour-envoy}
spec:
  images: [ghcr.io/projectcontour/contour]
  withArgs: [shutdown-manager]
  role: proxy
  overlap: safe
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: knative}
spec:
  images:
    - gcr.io/knative-releases/knative.dev/serving/cmd/controller
    - gcr.io/knative-releases/knative.dev/serving/cmd/autoscaler
    - gcr.io/knative-releases/knative.dev/serving/cmd/autoscaler-hpa
    - gcr.io/knative-releases/knative.dev/eventing/cmd/controller
  overlap: safe
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: knative-webhook}
spec:
  images:
    - gcr.io/knative-releases/knative.dev/serving/cmd/webhook
    - gcr.io/knative-releases/knative.dev/eventing/cmd/webhook
  overlap: safe
  delaysShutdown: true
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: knative-activator}
spec:
  images: [gcr.io/knative-releases/knative.dev/serving/cmd/activator]
  role: proxy
  overlap: safe
  delaysShutdown: true
---
# Later releases end each name in a hash of its Go import path.
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: tekton}
spec:
  images:
    - gcr.io/tekton-releases/github.com/tektoncd/pipeline/cmd/controller
    - ghcr.io/tektoncd/pipeline/controller-10a3e32792f33651396d02b6855a6e36
    - gcr.io/tekton-releases/github.com/tektoncd/pipeline/cmd/resolvers
    - ghcr.io/tektoncd/pipeline/resolvers-ff86b24f130c42b88983d3c13993056d
  overlap: safe
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: tekton-webhook}
spec:
  images:
    - gcr.io/tekton-releases/github.com/tektoncd/pipeline/cmd/webhook
    - ghcr.io/tektoncd/pipeline/webhook-d4749e605405422fd87700164e31b2d1
  overlap: safe
  delaysShutdown: true
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: vault-injector}
spec:
  images: [docker.io/hashicorp/vault-k8s]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: keelhold}
spec:
  images: [keelhold]
  withArgs: [serve]
  overlap: safe
  delaysShutdown: true
