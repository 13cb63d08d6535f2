#!/bin/sh
# Runs real campaigns of one configuration against itself, so that every `faster` or `slower` is
# false. At most one campaign in twenty should have any.
#
#   tests/bench/false_verdicts.sh [LINKGAUGE [CAMPAIGNS]]
set -eu

linkgauge=${1:-target/release/linkgauge}
campaigns=${2:-20}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

cat > "$work/campaign.toml" <<'TOML'
launches = 10
run = ["atomic-bw atomic-lat -e 512 -f 8 --budget 0.002 --transport shm"]

[[config]]
name = "first"

[[config]]
name = "second"
TOML

alarms=0
for number in $(seq "$campaigns"); do
    "$linkgauge" campaign "$work/campaign.toml" --output "$work/$number" --seed "$number" \
        --format csv > "$work/verdicts" 2> "$work/log" || { cat "$work/log" >&2; exit 1; }
    wrong=$(grep -cE ',(faster|slower),' "$work/verdicts" || true)
    same=$(grep -c ',same,' "$work/verdicts" || true)
    open=$(grep -c ',inconclusive,' "$work/verdicts" || true)
    echo "campaign $number: $wrong false, $same same, $open inconclusive"
    [ "$wrong" -eq 0 ] || alarms=$((alarms + 1))
done
echo "$alarms of $campaigns campaigns had a false verdict"
