// Find Markdown tables in styled text, and describe them as further spans.

const RULE = /^\|( *:?-+:? *\|)+$/;

/** Each line's extent, with its line break, and its bars. A bar in code or another style is only text. */
function linesOf(letters, spans) {
  const bare = letters.slice();
  for (const [, start, end] of spans) bare.fill(" ", start, end);
  const lines = [{ start: 0, bars: [] }];
  bare.forEach((letter, at) => {
    if (letter === "|") lines.at(-1).bars.push(at);
    if (letters[at] === "\n") lines.push({ start: at + 1, bars: [] });
  });
  return lines.map(({ start, bars }, index) => {
    const end = lines[index + 1]?.start ?? letters.length;
    const isRow = bars.length > 1 && bars[0] === start && !letters.slice(bars.at(-1) + 1, end).join("").trim();
    return { start, end, bars, isRow };
  });
}

function rowSpans({ start, end, bars }, cell) {
  const cells = bars.slice(0, -1).flatMap((bar, index) => [
    [cell, bar, index + 2 < bars.length ? bars[index + 1] : end],
    ["border", bar, bar + 1],
  ]);
  return [["row", start, end], ...cells, ["border", bars.at(-1), end]];
}

export function tableSpans(letters, spans) {
  const lines = letters.includes("|") ? linesOf(letters, spans) : [];
  const tables = [];
  for (let index = 0; index + 1 < lines.length; index++) {
    const [head, rule] = lines.slice(index, index + 2);
    if (!head.isRow || !rule.isRow || !RULE.test(letters.slice(rule.start, rule.end).join("").trim())) continue;
    const rows = [rowSpans({ ...head, end: rule.end }, "heading")];
    for (index++; lines[index + 1]?.isRow; index++) rows.push(rowSpans(lines[index + 1], "cell"));
    tables.push([["table", head.start, lines[index].end], ...rows.flat()]);
  }
  return tables.flat();
}
