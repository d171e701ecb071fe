# Build from the repository's root: docker build -f deploy/Dockerfile -t quorate .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY internal internal
ARG TARGETOS TARGETARCH
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -ldflags=-s -o /quorate ./cmd/quorate

FROM scratch
# A workload cluster's kubeconfig may rely on a public authority.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /quorate /quorate
COPY LICENSE /LICENSE
USER 65532:65532
ENTRYPOINT ["/quorate"]
