name: Grammars

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tables:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - name: Install edge-decode
        env:
          SOURCE: ${{ vars.EDGE_DECODE }}
        run: pip install "${SOURCE:?Set the variable EDGE_DECODE to git+URL@COMMIT or to ./PATH}"
      - name: List the sources
        # Part of the cache's key, so that the tables of a removed source are not restored.
        run: ls grammars > sources.txt
      - uses: actions/cache@v6
        with:
          path: tables
          key: tables-${{ hashFiles('sources.txt') }}-${{ github.sha }}
          restore-keys: tables-${{ hashFiles('sources.txt') }}-
      - name: Compile
        run: edge-decode compile grammars --tokenizer tokenizer -o tables --jobs "$(nproc)"
      - name: Check
        run: edge-decode check grammars --tokenizer tokenizer -o tables
      - uses: actions/upload-artifact@v7
        with:
          name: tables
          path: tables
