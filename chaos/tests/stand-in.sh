#!/bin/sh
# Acts like `basalt start --data DIR ...` in a cluster of three: ready once all have been started.
case "$*" in *--fail) echo "told to fail" >&2; exit 1 ;; esac
trap 'exit 7' TERM
mkdir -p "$3"
echo "$*" > "$3/arguments"
echo $$ > "$3/pid"
until [ "$(printf "%s\n" "$3"/../*/pid | wc -l)" -eq 3 ]; do sleep 0.02; done
echo ready
while :; do sleep 0.02; done
