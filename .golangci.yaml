version: "2"
run:
  timeout: 20m
  build-tags: [e2e, long, cluster]
linters:
  default: standard
  enable:
    - bodyclose
    - containedctx
    - copyloopvar
    - errorlint
    - gocritic
    - gosec
    - misspell
    - modernize
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    staticcheck:
      dot-import-whitelist: [github.com/onsi/gomega]
    revive:
      enable-default-rules: true
      rules:
        - name: dot-imports
          arguments: [{allowedPackages: [github.com/onsi/gomega]}]
  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests run programs, read their own files, and need seeded randomness.
      - path: ^tests/|_test\.go$
        linters: [gosec]
        text: G101|G204|G304|G404|G70
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [cagraft.dev/cagraft]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
