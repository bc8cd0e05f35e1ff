# Reads bench/targets and then the results of bench/compare, for table.awk and chart.awk.
# A row is a workload at one thread count; best[row, runtime] is that runtime's best run.

BEGIN {
    peer_count = split("erlang pekko caf", peers)
    title["erlang"] = "Erlang"
    title["pekko"] = "Pekko"
    title["caf"] = "CAF"
}

NR == FNR {
    if ($1 !~ /^#/)
        for (i = 2; i <= NF; i++)
            targets[$1, i - 1] = $i
    next
}

{
    if (!(($3, $2) in row_of)) {
        row_of[$3, $2] = ++rows
        workload[rows] = $3
        threads[rows] = $2
        unit[rows] = $5
        target[rows] = targets[$3, $2]
    }
    row = row_of[$3, $2]
    if (!((row, $1) in best) || times_better(row, $4, best[row, $1]) > 1)
        best[row, $1] = $4
}

# For memory, less is better.
function times_better(row, value, other) {
    return unit[row] ~ /^bytes/ ? other / value : value / other
}

function best_peer(row,    i, peer) {
    for (i = 1; i <= peer_count; i++)
        if ((row, peers[i]) in best)
            if (peer == "" || times_better(row, best[row, peers[i]], best[row, peer]) > 1)
                peer = peers[i]
    return peer
}

# Rounded down, so that a miss never looks like a hit.
function ratio(row) {
    return int(100 * times_better(row, best[row, "belay"], best[row, best_peer(row)]) + 1e-9) / 100
}
