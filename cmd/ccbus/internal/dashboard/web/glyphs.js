// Every state has a shape as well as a colour.

import { h } from './dom.js';
import { spaced } from './words.js';

const RING = 'M8 2.5a5.5 5.5 0 1 0 0 11a5.5 5.5 0 0 0 0-11z';

// Each shape is a path on a 16 by 16 grid, and how it is drawn.
const SHAPES = {
  play: ['M4.5 3l8.5 5l-8.5 5z', 'solid'],
  diamond: ['M8 2l6 6l-6 6l-6-6z', 'solid'],
  square: ['M4 4h8v8h-8z', 'solid'],
  ring: [RING],
  dashed: [RING, 'dashed'],
  moon: ['M13.5 9.5a5.7 5.7 0 1 1-7-7a5 5 0 0 0 7 7z'],
  dash: ['M3.5 8h9'],
  check: ['M3 8.5l3.5 3.5l6.5-8'],
  cross: ['M4 4l8 8M12 4l-8 8'],
  hourglass: ['M4 2.5h8v1.5l-4 4l4 4v1.5h-8v-1.5l4-4l-4-4z'],
  warning: ['M8 2l6.5 11.5h-13zM8 6.5v2.5M8 11.3v.1'],
  again: ['M13 9a5.1 5.1 0 1 1-1.2-4.4l1.7 1.6M13.5 2.5v3.7h-3.7'],
  lines: ['M3 4.5h10M3 8h10M3 11.5h6'],
  lock: ['M3.5 7.5h9v6h-9zM5.5 7.5v-2.5a2.5 2.5 0 0 1 5 0v2.5'],
  flag: ['M4 14v-11.5h8.5l-2 3l2 3h-8.5'],
  half: [`${RING}M8 2.5v11M10.5 3.5v9`],
};

// The shape and the colour class for each state, outcome and icon.
const LOOKS = {
  running: ['play', 'busy'], waiting: ['diamond', 'urgent'], idle: ['ring', 'plain'],
  dormant: ['moon', 'quiet'], gone: ['dash', 'quiet'], unknown: ['dashed', 'quiet'],

  completed: ['check', 'good'], interrupted: ['square', 'quiet'], error: ['warning', 'bad'],
  usage_limited: ['hourglass', 'limit'], rate_limited: ['hourglass', 'limit'],

  stored: ['ring', 'plain'], held: ['diamond', 'urgent'], queued: ['lines', 'plain'], processing: ['play', 'busy'],
  retrying: ['again', 'limit'], acked: ['check', 'good'], nacked: ['cross', 'bad'],

  sealed: ['lock', 'inherit'], claim: ['flag', 'inherit'], theme: ['half', 'inherit'], close: ['cross', 'inherit'],
};

const lookOf = (name) => LOOKS[name] ?? LOOKS.unknown;

export const toneOf = (name) => lookOf(name)[1];

// Draws a glyph. place gives its x and y when it is inside another drawing.
export function glyph(name, place) {
  const [d, style] = SHAPES[lookOf(name)[0]];
  return h(`svg.glyph.${toneOf(name)}`, { viewBox: '0 0 16 16', width: 14, height: 14, 'aria-hidden': 'true', ...place }, h('path', { d, class: style }));
}

export const labelled = (name, text = spaced(name)) => h(`span.labelled.${toneOf(name)}`, null, glyph(name), text);
