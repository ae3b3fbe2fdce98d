# A tag stages a draft release. Nothing is public until a maintainer publishes the draft.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read

jobs:
  version:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: packaging/check-version "$GITHUB_REF_NAME"

  build:
    needs: version
    strategy:
      matrix:
        include:
          # An old glibc, so that the binary runs on Debian 12 too.
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-latest, target: aarch64-apple-darwin }
          - { runner: macos-latest, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup default 1.95 && rustup target add "$TARGET"
      - run: cargo build --release --locked --target "$TARGET"
      - run: |
          mkdir dist
          tar -czf "dist/computer-board-$GITHUB_REF_NAME-$TARGET.tar.gz" \
            LICENSE README.md -C "target/$TARGET/release" computer-board
      - if: runner.os == 'Linux'
        run: packaging/debian/build "target/$TARGET/release/computer-board" dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  draft:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          awk '/^## / { sections++; next } sections == 1' CHANGELOG.md > notes.md
          (cd dist && sha256sum computer-board* > SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes-file notes.md dist/*
