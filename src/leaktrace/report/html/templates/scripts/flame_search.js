// Finds boxes by name, place and source. A site can be pasted as a card prints it: "train.py:15 in train, via
// train_loop (base.py)" is each `train_loop` of base.py that has that line among its callers.

// Whether a box has all the words. A line's number must be whole, or line 4 would find line 41.
function testOf(phrase) {
  const words = phrase.split(/\s+/).map((word) => word.replace(/^\(|(\.\.\.)?[),]*$/g, ""));
  const telling = words.filter((word, index) => word && !(word === "in" && index));
  const escaped = (word) => word.replace(/[^\w]/g, "\\$&") + (/:\d+$/.test(word) ? "(?!\\d)" : "");
  const patterns = (telling.length ? telling : [phrase]).map((word) => new RegExp(escaped(word), "i"));
  const passes = boxes.map((box) => patterns.every((pattern) => pattern.test(`${box.label} ${box.source}`)));
  return (node) => node > 0 && passes[flame.box[node]];
}

// For each node, whether it matches; null if nothing is searched for.
function findHits(text) {
  if (!text.trim()) return null;
  let hits = null;
  for (const test of text.trim().split(/,?\s+via\s+/).map(testOf)) {
    const beneath = hits && Uint8Array.from(hits);
    if (beneath) for (let node = 1; node < parentOf.length; node++) beneath[node] |= beneath[parentOf[node]];
    hits = Uint8Array.from(parentOf, (_, node) => test(node) && (!beneath || beneath[node]));
  }
  return hits;
}

// `within` is how much of each node matches, and `matches` are the outermost hits that hold something, largest first.
function weighHits(hits, amounts) {
  const within = new Float64Array(parentOf.length);
  for (let node = parentOf.length - 1; node > 0; node--) {
    if (hits[node]) within[node] = amounts[node];
    within[parentOf[node]] += within[node];
  }
  const covered = new Uint8Array(parentOf.length);
  const matches = [];
  for (let node = 1; node < parentOf.length; node++) {
    covered[node] = covered[parentOf[node]] || hits[parentOf[node]];
    if (hits[node] && amounts[node] && !covered[node]) matches.push(node);
  }
  return { hits, within, matches: matches.sort((one, other) => amounts[other] - amounts[one]) };
}
