# Races each pull request against its base. The options are in kbench-gate.json.
name: kbench
on: pull_request
permissions:
  contents: read
env:
  KBENCH_FROM: %URL%
  KBENCH_COMMIT: %COMMIT%
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 0, submodules: recursive}
      - id: cache
        uses: actions/cache/restore@v4
        with:
          path: ~/kbench
          key: kbench-${{ env.KBENCH_COMMIT }}-${{ runner.os }}-${{ runner.arch }}
      - name: Install kbench
        run: |
          if [ ! -d ~/kbench ]; then
            git clone -- "${KBENCH_FROM:?set the variable KBENCH_URL}" ~/kbench
            git -C ~/kbench checkout "$KBENCH_COMMIT"
            make -C ~/kbench deps install clean CFLAGS=-O2 PREFIX=installed
          fi
          make -C ~/kbench deps
          echo ~/kbench/installed/bin >>"$GITHUB_PATH"
      # Saved here, since a job that fails would not save it at its end.
      - if: steps.cache.outputs.cache-hit != 'true'
        uses: actions/cache/save@v4
        with:
          path: ~/kbench
          key: ${{ steps.cache.outputs.cache-primary-key }}
      - name: Gate
        # Exit 3 means that the runner was too noisy, so it gets one more try.
        run: kbench gate -o gate.md || { [ $? = 3 ] && kbench gate -o gate.md; }
      - if: always()
        run: test ! -f gate.md || cat gate.md >>"$GITHUB_STEP_SUMMARY"
