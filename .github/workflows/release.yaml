name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  binary:
    strategy:
      matrix:
        include:
          # A binary needs the glibc that it was linked with, so Linux builds use the Dockerfile's Debian, which is older than the runner.
          - runner: ubuntu-24.04
            container: docker.io/library/rust:bookworm
          - runner: ubuntu-24.04-arm
            container: docker.io/library/rust:bookworm
          - runner: macos-15-intel
          - runner: macos-15
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 120
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Install the Rust that Cargo.toml names
        run: |
          . scripts/release-names
          rust=$(crate_field rust-version .)
          rustup toolchain install "$rust" --profile minimal --no-self-update
          rustup default "$rust"
      - name: Build the binary
        run: scripts/release "$GITHUB_REF_NAME" --only binary --out dist
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ matrix.runner }}
          path: dist
          if-no-files-found: error

  # Only this job may write, and it runs no dependency's code.
  publish:
    needs: binary
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          path: dist
          merge-multiple: true
      - name: Name the image after this repository
        run: echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"
      - name: Build the image, the chart and the checksums
        run: scripts/release "$GITHUB_REF_NAME" --only bundle --image "$IMAGE" --out dist
      - name: Log in to the registry
        env:
          TOKEN: ${{ github.token }}
        run: |
          skopeo login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
      # The release comes last, so that nothing points at what is not there yet.
      - name: Push the image and the chart
        run: |
          version=${GITHUB_REF_NAME#v}
          skopeo copy --all "oci-archive:dist/keelhold-$version-image.tar" "docker://$IMAGE:$version"
          helm push "dist/keelhold-$version.tgz" "oci://$IMAGE/charts"
      - name: Publish the release
        env:
          GH_TOKEN: ${{ github.token }}
          PRERELEASE: ${{ contains(github.ref_name, '-') }}
        run: |
          gh release create "$GITHUB_REF_NAME" dist/keelhold-* dist/COMMIT dist/SHA256SUMS \
            --repo "$GITHUB_REPOSITORY" --verify-tag --prerelease="$PRERELEASE" \
            --notes "CHANGELOG.md has the changes and the steps to upgrade, and docs/installing.md says how to install."
