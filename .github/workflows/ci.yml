name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    name: Python ${{ matrix.python }}
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.14"]
    container:
      # Debian has Chromium as an ordinary package, where Ubuntu has only a snap. The steps run as
      # root, so the script needs no sudo.
      image: python:${{ matrix.python }}-bookworm
      # --privileged lets bubblewrap make namespaces, which Docker and Ubuntu's AppArmor otherwise
      # forbid. --init reaps the processes that tests kill.
      options: --privileged --init
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
          generate-run-shell: false
      - run: .ci/run
