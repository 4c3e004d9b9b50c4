version: "2"
linters:
  default: standard
  enable: [errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam]
  settings:
    errcheck:
      # Messages to a terminal have nowhere to report a failure.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    misspell:
      ignore-rules: [cancelled]
formatters:
  enable: [gofmt]
