# Prints the results as a Markdown table. Run it after results.awk.

function figure(row, runtime,    value) {
    if (!((row, runtime) in best))
        return "-"
    value = best[row, runtime] + 0
    if (value >= 999500)
        return sprintf("%.3g M", value / 1e6)
    return value >= 1e4 ? sprintf("%.3g k", value / 1e3) : sprintf("%.0f", value)
}

function verdict(row) {
    if (target[row] == "")
        return "- | -"
    judged++
    if (ratio(row) < target[row] + 0)
        return target[row] "× | no"
    met++
    return target[row] "× | yes"
}

END {
    print "| Workload | Threads | Unit | Erlang | Pekko | CAF | Belay | Against the best | Target | Met |"
    print "|---|--:|---|--:|--:|--:|--:|--:|--:|---|"
    for (row = 1; row <= rows; row++) {
        printf "| %s | %d | %s |", workload[row], threads[row], unit[row]
        for (i = 1; i <= peer_count; i++)
            printf " %s |", figure(row, peers[i])
        printf " %s | %.2f× | %s |\n", figure(row, "belay"), ratio(row), verdict(row)
        ahead += ratio(row) > 1
    }
    printf "\nBelay is ahead on %d of %d rows, and meets %d of %d targets.\n", ahead, rows, met, judged
}
