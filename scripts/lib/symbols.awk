# Checks that the linked symbols of src/ have no cycle between folders, and none among more than
# three files. It reads the output of `nm --print-file-name --portability` for the objects, whose
# paths are relative to src/.

BEGIN { FILES_MAX = 3 }

{ file = substr($1, 1, length($1) - length(".o:")) }
$3 == "U" { used[file, $2] }
$3 ~ /^[BDRT]$/ { defined[$2] = file }

function folder_of(path) {
    return substr(path, 1, index(path, "/") - 1)
}

function link(from, to) {
    if (from != to && !((from, to) in is_linked)) {
        is_linked[from, to]
        targets[from, ++target_count[from]] = to
        nodes[from]
    }
}

function visit(origin, node,    i) {
    for (i = 1; i <= target_count[node]; i++)
        if (!((origin, targets[node, i]) in reaches)) {
            reaches[origin, targets[node, i]]
            visit(origin, targets[node, i])
        }
}

END {
    for (use in used) {
        split(use, parts, SUBSEP)
        if (parts[2] in defined) {
            link(parts[1], defined[parts[2]])
            link(folder_of(parts[1]), folder_of(defined[parts[2]]))
        }
    }
    for (node in nodes)
        visit(node, node)
    for (node in nodes) {
        if (node in reported)
            continue
        size = 0
        members = ""
        for (other in nodes)
            if ((node, other) in reaches && (other, node) in reaches) {
                reported[other]
                members = members " " other
                size++
            }
        if (size > (folder_of(node) == "" ? 1 : FILES_MAX)) {
            print "these use each other's symbols in a cycle:" members
            failed = 1
        }
    }
    exit failed
}
