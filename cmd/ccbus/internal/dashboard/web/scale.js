// A time axis for a session, which may work for seconds and then be idle for hours.
// Time runs evenly, except that the longest gaps are folded to a fixed width.

const FOLD_WIDTH = 30;
const MAX_FOLDS = 5;
const MIN_FOLD = 60000;

// spans are the [from, to] times in which something happened.
export function foldedScale(spans, left, right) {
  const sorted = spans.toSorted(([a], [b]) => a - b);
  const start = sorted[0][0];
  let end = start;
  const gaps = [];
  for (const [from, to] of sorted) {
    if (from > end) gaps.push({ from: end, to: from, length: from - end });
    end = Math.max(end, to);
  }
  const total = (list) => list.reduce((sum, gap) => sum + gap.length, 0);
  const worked = end - start - total(gaps);
  const folds = gaps
    .filter((gap) => gap.length > Math.max(MIN_FOLD, worked / 2))
    .sort((a, b) => b.length - a.length)
    .slice(0, MAX_FOLDS);
  folds.sort((a, b) => a.from - b.from);

  const even = end - start - total(folds);
  const foldWidth = even ? FOLD_WIDTH : (right - left) / folds.length;
  const perMs = even && (right - left - folds.length * foldWidth) / even;
  const x = (time) => {
    const clamped = Math.min(Math.max(time, start), end);
    return folds.reduce((at, fold) => {
      const passed = Math.min(Math.max(clamped - fold.from, 0), fold.length);
      return at + passed * (foldWidth / fold.length - perMs);
    }, left + (clamped - start) * perMs);
  };
  return { x, start, end, folds };
}
