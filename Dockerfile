# docker build -t kollect:v0.1.0 .
# The image runs the operator, or with arguments any command: docker run kollect:v0.1.0 collect --help

FROM rust:1.95-trixie AS build
WORKDIR /src
COPY . .
ARG KOLLECT_COMMIT=unknown
ARG KOLLECT_BUILD_DATE=unknown
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target \
    cargo build --release --locked -p kollect && cp target/release/kollect /kollect

# The Git sinks run git, 2.37 or later, and ssh, which refuses a user with no entry in /etc/passwd.
FROM debian:trixie-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 65532 nonroot \
    && useradd --uid 65532 --gid 65532 --create-home --shell /usr/sbin/nologin nonroot
COPY --from=build /kollect /usr/local/bin/kollect
# By number, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["kollect"]
CMD ["operator"]
