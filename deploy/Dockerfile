# The image holds the same binary as the release's archive. Its context is the
# folder that `make dist` leaves:
#
#   make dist && docker build -f deploy/Dockerfile -t quorate dist/image
FROM scratch
ARG TARGETARCH
LABEL org.opencontainers.image.source=https://github.com/quorate-etcd/quorate \
      org.opencontainers.image.licenses=Apache-2.0
# S3, and a workload cluster's kubeconfig, may rely on a public authority.
COPY ca-certificates.crt /etc/ssl/certs/
COPY LICENSE linux/$TARGETARCH/quorate /
USER 65532:65532
ENTRYPOINT ["/quorate"]
