# Turns public headers into Markdown. An entry is a comment in the first column and the declarations
# up to the next such comment or blank line. A comment "== Title ==" opens a section.

function emit(text) {
    body = body text "\n"
}

function anchor(title) {
    title = tolower(title)
    gsub(/[^a-z0-9_ -]/, "", title)
    gsub(/ /, "-", title)
    return title
}

# Keeps Markdown from reading C as markup. What stands in backquotes is safe already.
function escape(text,    count, parts, i, out) {
    count = split(text, parts, "`")
    for (i = 1; i <= count; i++) {
        if (i > 1)
            quoted = !quoted
        if (!quoted) {
            gsub(/[*<]/, "\\\\&", parts[i])
            gsub(/(belay|BELAY)(_|::)[A-Za-z0-9_]+(\(\))?/, "`&`", parts[i])
        }
        out = out (i > 1 ? "`" : "") parts[i]
    }
    return out
}

function add_prose(text) {
    sub(/ *\*\/$/, "", text)
    sub(/^(\/\*| \*) ?/, "", text)
    if (text ~ /^SPDX/)
        return
    # A paragraph that is indented, or starts in columns, is shown as it is.
    if (text == "") {
        verbatim = 0
    } else if (verbatim || text ~ /  / && prose ~ /\n\n$/) {
        if (!verbatim)
            margin = text ~ /^    / ? "" : "    "
        verbatim = 1
        prose = prose margin text "\n"
        return
    }
    sub(/^ +/, "", text)
    text = escape(text)
    if (match(text, /^(Errors|Threads|Ownership):/))
        text = "\n**" substr(text, 1, RLENGTH) "**" substr(text, RLENGTH + 1)
    prose = prose text "\n"
}

# The name that a line in the first column declares, if any.
function declared(line) {
    if (line ~ /^#define /) {
        sub(/^#define /, "", line)
        sub(/[( ].*/, "", line)
        return line
    }
    if (match(line, /^(typedef )?(struct|enum) [a-z_]+ ?[{;]|^typedef struct [a-z_]+ /) ||
        match(line, /^class [a-z_]+ |constexpr auto [a-z_]+ /)) {
        line = substr(line, RSTART, RLENGTH - 1)
        sub(/ $/, "", line)
        sub(/.* /, "", line)
        return line
    }
    if (line ~ /^[a-zA-Z]/ && match(line, /[a-z_0-9]+\(/))
        return substr(line, RSTART, RLENGTH - 1)
    return ""
}

function add_code(line) {
    if (name == "")
        name = declared(line)
    sub(/^(BELAY_API|static inline|inline) /, "", line)
    # A continued parameter list keeps its place under the opening parenthesis.
    if (shift && match(line, /^ +/) && RLENGTH > shift + 4)
        line = substr(line, shift + 1)
    else
        shift = length($0) - length(line)
    sub(/ +\\$/, " \\", line)
    code = code line "\n"
}

function flush() {
    sub(/\n+$/, "", prose)
    if (name != "")
        emit("#### `" name "`\n")
    if (code != "")
        emit("```" (FILENAME ~ /pp$/ ? "cpp" : "c") "\n" code "```\n")
    if (prose != "")
        emit(prose "\n")
    name = code = prose = ""
    quoted = shift = verbatim = 0
}

FNR == 1 {
    flush()
    header = FILENAME
    sub(/^include\//, "", header)
    emit("## " header "\n")
    contents = contents "- [" header "](#" anchor(header) ")\n"
}

# Left out: the bodies of inline functions, C++ internals, and the frame of a header.
skipping { skipping = $0 !~ /^}/; next }
/^\{$/ { sub(/\n$/, ";\n", code); skipping = 1; next }
/^namespace detail/ { internal = 1 }
internal { internal = $0 !~ /^} \/\/ namespace detail/; next }
/^#(if|else|endif|include)|^#define (BELAY_API|BELAY_PRINTF|[A-Z_]+_H(PP)?$)/ { next }
/^extern "C"|^}$|^} \/\/ namespace/ { next }
/^namespace/ { getline; next }

/^\/\* == .* == \*\/$/ {
    flush()
    title = substr($0, 7, length($0) - 12)
    emit("### " title "\n")
    contents = contents "  - [" title "](#" anchor(title) (seen[title]++ ? "-" seen[title] - 1 : "") ")\n"
    next
}

/^\/\*/ { flush(); commenting = 1 }
commenting { add_prose($0); commenting = $0 !~ /\*\/$/; next }

/^[^ #].*\{$/ { nested = 1 }
/^}/ { nested = 0 }
/^$/ && !nested { flush(); next }
{ add_code($0) }

END {
    flush()
    sub(/\n+$/, "", body)
    print "# Reference\n"
    print "Generated from the public headers by `scripts/reference`. To change it, edit them.\n"
    print contents
    print body
}
