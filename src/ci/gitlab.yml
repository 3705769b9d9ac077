# Races each merge request against its base. The options are in kbench-gate.json.
kbench:
  image: debian:12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    KBENCH_FROM: %URL%
    KBENCH_COMMIT: %COMMIT%
    GIT_DEPTH: 0
    GIT_SUBMODULE_STRATEGY: recursive
  cache:
    key: kbench-$KBENCH_COMMIT
    paths: [.kbench]
    when: always
  before_script:
    - apt-get update && apt-get install -y git make
  script:
    - |
      if [ ! -x .kbench/installed/bin/kbench ]; then
        rm -rf .kbench
        git clone -- "${KBENCH_FROM:?set the variable KBENCH_URL}" .kbench
        git -C .kbench checkout "$KBENCH_COMMIT"
        make -C .kbench deps install clean CFLAGS=-O2 PREFIX=installed
      fi
      make -C .kbench deps
    - PATH=$PWD/.kbench/installed/bin:$PATH
    # Exit 3 means that the runner was too noisy, so it gets one more try.
    - kbench gate -o gate.xml || { [ $? = 3 ] && kbench gate -o gate.xml; }
  artifacts:
    when: always
    reports: {junit: gate.xml}
