name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    # Debian has Chromium as a package, and network namespaces need the privilege.
    container:
      image: rust:1.95-trixie
      options: --privileged
    steps:
      - uses: actions/checkout@v4
      - run: bash .ci/run
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: agent-reports
          path: target/agents
          if-no-files-found: ignore
