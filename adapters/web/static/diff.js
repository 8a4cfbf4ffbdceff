// Which words of two texts differ, by their longest common subsequence.

const MOST_WORDS = 3000;
const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });

/** With offsets in code points. The segmenter also finds the words of scripts that have no spaces. */
export function wordsOf(text) {
  const words = [];
  let start = 0;
  for (const { segment, isWordLike } of segmenter.segment(text)) {
    const end = start + Array.from(segment).length;
    if (isWordLike && words.length < MOST_WORDS) words.push({ word: segment.toLowerCase(), start, end });
    start = end;
  }
  return words;
}

/** The indexes of the words that the two have in common, for each of them. */
export function shared(a, b) {
  const longest = Array.from({ length: a.length + 1 }, () => new Uint16Array(b.length + 1));
  for (let i = a.length - 1; i >= 0; i--) {
    for (let j = b.length - 1; j >= 0; j--) {
      longest[i][j] =
        a[i].word === b[j].word ? longest[i + 1][j + 1] + 1 : Math.max(longest[i + 1][j], longest[i][j + 1]);
    }
  }
  const [inA, inB] = [new Set(), new Set()];
  for (let i = 0, j = 0; i < a.length && j < b.length; ) {
    if (a[i].word === b[j].word) inA.add(i++), inB.add(j++);
    else if (longest[i + 1][j] >= longest[i][j + 1]) i++;
    else j++;
  }
  return [inA, inB];
}

/** Spans over each run of words that are not `common`. A lone match amid differences is only chance. */
export function marks(words, common) {
  const spans = [];
  const same = (index) =>
    common.has(index) && [index - 1, index + 1].some((beside) => common.has(beside) || !words[beside]);
  words.forEach(({ start, end }, index) => {
    if (same(index)) return;
    if (index && !same(index - 1)) spans.at(-1)[2] = end;
    else spans.push(["differs", start, end]);
  });
  return spans;
}
