# Builds the sdist and the wheels, and runs each wheel on its own processor with no compiler. For a tag, it then
# attaches them to a draft release of this repository. Nothing goes to a package index.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    container: python:3.11-bookworm # the GCC and glibc with which the tests build
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: apt-get update && apt-get install --yes --no-install-recommends gcc-aarch64-linux-gnu libc6-dev-arm64-cross
      - run: scripts/wheels
      - uses: actions/upload-artifact@v4
        with:
          name: dist
          path: dist

  check:
    needs: build
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
        python: ["3.9", "3.15"]
    runs-on: ${{ matrix.runner }}
    container: python:${{ matrix.python }}-slim
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - run: pip install --only-binary=":all:" dist/*_"$(uname -m)".whl
      - run: python tests/installs/check.py job python leaktrace
      - run: python tests/installs/check.py demo leaktrace

  draft:
    if: github.ref_type == 'tag'
    needs: check
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: dist
          path: dist
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --draft --verify-tag
        env:
          GH_TOKEN: ${{ github.token }}
