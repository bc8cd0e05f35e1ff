# shellcheck shell=bash
# The log files that the dumps in this folder were made from, step by step. `make` runs the old
# release between the steps, and upgrade.sh replays them to get the same files.

# A database names its files by their paths, so both scripts work in this folder, one at a time.
enter_fixed_folder() {
    local folder=/tmp/belay-logs-schema-1
    exec 9</tmp
    flock 9
    rm -rf $folder
    mkdir -m 755 $folder $folder/in $folder/one
    cd $folder || return
}

leave_fixed_folder() { rm -r /tmp/belay-logs-schema-1; }

# write FILE DAY: appends standard input to the file, as if on that day of March 2024.
write() {
    cat >>"in/$1"
    touch -d "2024-03-$2 12:00" "in/$1"
}

first_day() {
    lines 1 10 | write app.log 02
}

# The new app.log is longer than the part of it that is hashed, and open.log ends in mid-line.
second_day() {
    lines 11 20 | write app.log 03
    mv in/app.log in/app.log.1
    gzip -n in/app.log.1
    lines 21 150 | write app.log 04
    lines 151 155 | write open.log 04
    printf 'Mar  1 12:00:00 web app[7]: line 15' | write open.log 04
}

# The first database is down on this day, and lines 171 to 175 come on standard input.
third_day() {
    lines 157 165 | write app.log 05
    lines 166 170 | write brief.log 05
}
