// Places the flame graph's boxes. `left` and `width` are parts of the graph's width.
const NARROWEST = 0.002;
const MATCHES_SHOWN = 40; // however narrow they are
const SLIVER = 0.05; // a row with less than this in all its boxes is not worth its height
const FEWEST_ROWS = 16;
const MOST_ROWS = 40; // beneath the box that is zoomed to

// A hidden box has no place, and its children move up to its row. If it matches, the box above it takes the mark.
function layOut(amounts, zoomed, found, isHidden) {
  const inZoom = (node) => node === zoomed || ancestorsOf(node).includes(zoomed);
  const matches = (found?.matches ?? []).filter(inZoom).slice(0, MATCHES_SHOWN);
  const wanted = new Set(matches.flatMap((node) => [...ancestorsOf(node), node]));
  const placed = [];
  const place = (node, left, width, above) => {
    const box = isHidden(node) ? above : { node, left, width, above, row: above ? above.row + 1 : 0 };
    if (box !== above) placed.push(box);
    box.matches ||= Boolean(found?.hits[node]);
    box.mustShow ||= node === matches[0];
    return box;
  };

  const waiting = [[zoomed, 0, ancestorsOf(zoomed).reduce((above, node) => place(node, 0, 1, above), null)]];
  while (waiting.length) {
    let [node, left, above] = waiting.pop();
    const box = place(node, left, amounts[node] / amounts[zoomed], above);
    for (const child of childrenOf[node].filter((one) => amounts[one]).sort((one, other) => amounts[other] - amounts[one])) {
      if (amounts[child] >= NARROWEST * amounts[zoomed] || wanted.has(child)) waiting.push([child, left, box]);
      left += amounts[child] / amounts[zoomed];
    }
  }
  return placed;
}

// How many rows there are, and how many of them to show unless all are asked for.
function countRows(placed, zoomed) {
  const widths = [];
  for (const { row, width } of placed) widths[row] = (widths[row] ?? 0) + width;
  const top = placed.find(({ node }) => node === zoomed)?.row ?? 0;
  const wide = widths.findLastIndex((width) => width >= SLIVER) + 1;
  const needed = (placed.find((box) => box.mustShow)?.row ?? 0) + 1;
  const shown = Math.max(Math.min(wide, top + MOST_ROWS), top + FEWEST_ROWS, needed);
  return { all: widths.length, shown: Math.min(shown, widths.length) };
}
