# Prints an SVG chart with a bar for each row: Belay as a multiple of the best peer, with a tick at
# the target. Run it after results.awk.

function x(times) {
    return LEFT + PLOT * times / longest
}

function text(at_x, at_y, anchor, words) {
    printf "<text x=\"%.1f\" y=\"%d\" text-anchor=\"%s\">%s</text>\n", at_x, at_y, anchor, words
}

function box(left, top, width, height, colour) {
    printf "<rect x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\" fill=\"%s\"/>\n",
        left, top, width, height, colour
}

function bar(row, top) {
    text(LEFT - 8, top + 12, "end", workload[row] ", " threads[row] (threads[row] == 1 ? " thread" : " threads"))
    box(LEFT, top + 1, x(ratio(row)) - LEFT, 14, ratio(row) > 1 ? "#2b7bba" : "#c8553d")
    if (target[row] != "")
        box(x(target[row]) - 1, top - 1, 2, 18, "#222")
    text(LEFT + PLOT + 12, top + 12, "start", sprintf("%.1f× %s", ratio(row), title[best_peer(row)]))
}

END {
    LEFT = 150; PLOT = 480; RIGHT = 110; TOP = 56; PITCH = 20
    longest = 1
    for (row = 1; row <= rows; row++) {
        if (ratio(row) > longest)
            longest = ratio(row)
        if (target[row] + 0 > longest)
            longest = target[row] + 0
    }
    width = LEFT + PLOT + RIGHT
    height = TOP + rows * PITCH + 12
    printf "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\"", width, height
    print " font-family=\"sans-serif\" font-size=\"12\" fill=\"#222\">"
    box(0, 0, width, height, "#fff")
    text(width / 2, 20, "middle", "Belay as a multiple of the best peer. Longer is better; a tick marks the target.")
    for (row = 1; row <= rows; row++)
        bar(row, TOP + (row - 1) * PITCH)
    box(x(1), TOP - 8, 1, rows * PITCH + 12, "#999")
    text(x(1), TOP - 12, "middle", "1×")
    print "</svg>"
}
