#!/usr/bin/env bash
# Sets up its own Python environment in .venv, then:
#   ./run_local.sh                 a bake-off on the synthetic example
#   ./run_local.sh test [ARG...]   the tests; arguments go to pytest
#   ./run_local.sh live            synthetic live traffic, and the pooler that follows it
#   ./run_local.sh flink           the example on a local Flink cluster (needs Java)
#   ./run_local.sh bench [ARG...]  the benchmarks
set -euo pipefail
cd "$(dirname "$0")"

install() {  # the package with these extras, unless that is done already
  local done=".venv/installed-$1"
  [[ $done -nt pyproject.toml ]] && return
  local python=${PYTHON:-python3}
  if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
    echo "Python 3.11 or later is needed; set PYTHON to its path." >&2
    exit 2
  fi
  echo "Installing into .venv; the first time, this takes a minute or two." >&2
  [[ -x .venv/bin/pip ]] || "$python" -m venv .venv
  .venv/bin/pip install --quiet --disable-pip-version-check --editable ".${1:+[$1]}"
  touch "$done"
}

mode=${1:-example}
shift || true
case $mode in
  example)
    install ""
    echo "A bake-off on synthetic data: the vendors and their scores are made up." >&2
    exec .venv/bin/ssm-bakeoff run examples/shadow_traffic.csv --out out "$@" ;;
  test)
    install test
    exec .venv/bin/python -m pytest -n auto --maxprocesses 4 "$@" ;;
  live)
    install ""
    exec .venv/bin/python -m ssm_pipelines.live.demo "$@" ;;
  flink)
    install ""
    exec .venv/bin/python -m localcluster.flink "$@" ;;
  bench)
    install test,kafka,bench
    exec .venv/bin/python -m benchmarks "$@" ;;
  *)
    sed -n '2,7s/^# \{0,1\}//p' run_local.sh >&2
    exit 2 ;;
esac
