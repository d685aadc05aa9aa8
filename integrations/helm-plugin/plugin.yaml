# Helm 4 takes a post-renderer only as a plugin. This one runs the keelhold on the PATH.
# Helm 3 loads no plugin from a folder that holds one of this format, so docs/installing.md uses it without installing it.
apiVersion: v1
type: postrenderer/v1
name: keelhold
version: 0.3.0
runtime: subprocess
runtimeConfig:
  platformCommand:
    - command: keelhold
      args: [post-render]
