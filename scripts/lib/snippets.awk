# Checks that a fenced block after <!-- from: FILE --> quotes that file. Indentation and blank lines
# do not count, and a line "..." skips ahead.

function trim(text) {
    gsub(/^[ \t]+|[ \t]+$/, "", text)
    return text
}

function refuse(why) {
    printf "%s:%d: %s\n", FILENAME, FNR, why
    failed = 1
    state = ""
}

# The file's lines, each between two line ends.
function load(path,    text, line) {
    text = "\n"
    while ((getline line < path) > 0)
        if (trim(line) != "")
            text = text trim(line) "\n"
    close(path)
    return text
}

{ line = trim($0) }

line ~ /^<!-- from: [^ ]+ -->$/ {
    source = $3
    rest = load(source)
    run = "\n"
    state = "marked"
    if (rest == "\n")
        refuse("cannot read " source)
    next
}

state == "marked" {
    state = "inside"
    if (line !~ /^```/)
        refuse("expected a fenced block")
    next
}

state == "inside" && line != "" {
    if (line ~ /^```/) {
        state = ""
    } else if (line == "...") {
        rest = substr(rest, index(rest, run) + length(run) - 1)
        run = "\n"
    } else if (!index(rest, run = run line "\n")) {
        refuse(source " does not go on with: " line)
    }
}

END { exit failed }
