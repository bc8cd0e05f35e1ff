# Checks that includes point one way. A folder of src/ may include itself and earlier ones, but an
# optional library no other. Public headers, apps, examples and benchmarks include nothing of src/.

BEGIN {
    count = split("base os rules memory turn cell worker observe mailbox supervise actor sched " \
                  "remote process inspect system", order)
    for (i = 1; i <= count; i++)
        rank[order[i]] = i
    rank["testkit"] = rank["monitor"] = rank["nats"] = rank["net"] = rank["store"] = count + 1
}

function refuse(why) {
    printf "%s:%d: %s\n", FILENAME, FNR, why
    failed = 1
}

FNR == 1 {
    split(FILENAME, own, "/")
    if (own[1] == "src" && !(own[2] in rank))
        refuse("src/" own[2] " has no place in the order in scripts/lib/includes.awk")
}

/^[ \t]*#[ \t]*include/ && own[1] != "tests" {
    split($0, parts, /["<>]/)
    header = parts[2]
    sub(/^(\.\.\/)*(src\/)?/, "", header)
    if (header == "belay/inspect.h") # The core's own public header, like belay.h.
        next
    if (own[1] == "src" && sub(/^belay\//, "", header))
        sub(/\.h$/, "/", header)
    folder = substr(header, 1, index(header, "/") - 1)
    if (!(folder in rank))
        next
    if (own[1] == "src") {
        if (folder != own[2] && rank[folder] >= rank[own[2]])
            refuse("src/" own[2] " may not include from " folder)
    } else if (own[1] == "apps" && own[2] == folder) {
        next # A library's own command reads what that library stores.
    } else if ((getline line < (app = own[1] "/" own[2] "/" header)) > 0) {
        close(app) # An app has folders of its own.
    } else if ((getline line < ("src/" header)) > 0) {
        close("src/" header)
        refuse(own[1] " may include public headers only")
    }
}

END { exit failed }
