# Builds the release archives: goreleaser release --snapshot --clean
version: 2
project_name: ccbus

before:
  hooks:
    - mkdir -p completions
    - sh -c 'go run ./cmd/ccbus completion bash >completions/ccbus.bash'
    - sh -c 'go run ./cmd/ccbus completion zsh >completions/_ccbus'
    - sh -c 'go run ./cmd/ccbus completion fish >completions/ccbus.fish'
    - sh -c 'go run ./cmd/ccbus completion powershell >completions/ccbus.ps1'

builds:
  - main: ./cmd/ccbus
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files: [LICENSE, README.md, docs/*, completions/*]

checksum:
  name_template: checksums.txt
