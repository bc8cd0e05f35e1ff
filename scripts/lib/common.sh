# shellcheck shell=bash
# What the scripts share: installing packages, building and testing. Progress goes to stderr.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cores=$(nproc)
# Debian keeps the servers that the tests start off an ordinary user's PATH.
PATH=$PATH:/usr/sbin:/sbin

say() {
    echo "== $*" >&2
}

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# need GROUP...: installs whatever scripts/packages lists for these groups and is missing.
need() {
    local wanted package missing=()
    wanted=$(awk -v groups=" run $* " 'index(groups, " " $1 " ") && NF > 1 && !seen[$2]++ { print $2 }' \
        "$root/scripts/packages")
    if ! command -v apt-get >/dev/null; then
        say "There is no apt-get here. Assuming the equivalents of: ${wanted//$'\n'/ }"
        return
    fi
    for package in $wanted; do
        dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null | grep -x installed >/dev/null ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    say "Installing ${missing[*]}"
    if ((EUID == 0)); then
        bash "$root/scripts/lib/install" "${missing[@]}"
    elif command -v sudo >/dev/null; then
        sudo bash "$root/scripts/lib/install" "${missing[@]}"
    else
        die "that needs root, and there is no sudo. As root, run: apt-get install ${missing[*]}"
    fi
}

# quietly COMMAND...: shows the command's output only if it fails.
quietly() {
    local output status=0
    output=$("$@" 2>&1) || status=$?
    ((status == 0)) || echo "$output" >&2
    return $status
}

# configure FOLDER [CMAKE-ARGUMENT...]: FOLDER counts from the checkout, here and below.
configure() {
    quietly cmake -S "$root" -B "$root/$1" "${@:2}"
}

# build FOLDER [TARGET...]
build() {
    local targets=("${@:2}")
    say "Building ${targets[*]:-everything} in $1/"
    quietly cmake --build "$root/$1" --parallel "$cores" --target "${targets[@]:-all}"
}

# run_tests FOLDER [CTEST-ARGUMENT...]: two at a time for each core, as many tests mostly wait.
run_tests() {
    say "Testing in $1/"
    (cd "$root/$1" && ctest --parallel $((2 * cores)) --output-on-failure --no-tests=error "${@:2}")
}
