FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
# The caches keep the downloaded and the compiled dependencies, so a rebuild compiles only Keelhold.
# Cargo judges Keelhold's files by their times, which COPY keeps, so a changed file may look older than the cached binary.
# The lock keeps a build of other sources from replacing the binary before it is copied.
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target,sharing=locked \
    cargo clean --profile image --locked --package keelhold && \
    cargo build --profile image --locked && scripts/rootfs target/image/keelhold /rootfs

FROM scratch
COPY --from=build /rootfs /
# Numeric, so that runAsNonRoot can be verified. Any other user works too.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/keelhold"]
CMD ["--help"]
