#!/bin/sh
# The README's two commands, as it gives them. For run.sh.
set -eux

commands=$(sed -n 's/^    \(make deps [^#]*\).*/\1/p' README.md)
test "$(echo "$commands" | wc -l)" = 2
sh -ex -c "$commands"
test -z "$(git status --porcelain)"
