// The picture of a session: its turns, the usage limits that ended turns, and its messages.

import { h } from './dom.js';
import { glyph, labelled, toneOf } from './glyphs.js';
import { foldedScale } from './scale.js';
import { isAlive, isFinal, keyOf, linkTo, state } from './state.js';
import { clock, countdown, period, spaced } from './words.js';

const LEFT = 66; // room for the lanes' names
const TURNS_Y = 22;
const LIMITS_Y = 50;
const MESSAGES_Y = 78;
const LANE = 18;
const MAX_LANES = 5;
const MAX_MESSAGES = 40;
const LABEL_WIDTH = 82;

function turnSpans(session, turns, now) {
  return turns.map((turn, i) => {
    const from = Date.parse(turn.startedAt);
    const open = !turn.outcome && i === turns.length - 1 && session.isProcessing;
    const to = Math.max(from, open ? now : Date.parse(turn.endedAt) || from);
    return { from, to, look: turn.outcome ?? (open ? session.executionState : 'unknown'), resetsAt: Date.parse(turn.resetsAt) };
  });
}

// A limit lasts until its reset, or until a later turn shows that it has been lifted.
function limitSpans(turns) {
  return turns.flatMap((turn, i) => {
    const lifted = turns.slice(i + 1).find((later) => later.look === 'completed' || later.resetsAt)?.from ?? Infinity;
    return turn.resetsAt > turn.to ? [{ from: turn.to, to: Math.min(turn.resetsAt, lifted), resetsAt: turn.resetsAt }] : [];
  });
}

function messageSpans(receipts, since, now) {
  return receipts
    .map((receipt) => ({ receipt, from: Date.parse(receipt.sentAt), to: isFinal(receipt) ? Date.parse(receipt.settledAt) : now }))
    .filter(({ from, to }) => from && to >= since)
    .sort((a, b) => a.from - b.from)
    .slice(-MAX_MESSAGES);
}

function turnBar({ from, to, look }, { x }) {
  const width = Math.max(3, x(to) - x(from) - 1);
  return h('g.turn', { class: toneOf(look) },
    h('title', null, `Turn at ${clock(from)}, ${period(to - from)}: ${spaced(look)}`),
    h('rect', { x: x(from), y: TURNS_Y, width, height: 18, rx: 3 }),
    (width > 18 || look !== 'completed') && glyph(look, { x: x(from) + width / 2 - 7, y: TURNS_Y - 17 }));
}

function limitBand({ from, to, resetsAt }, { x }) {
  return h('g.band', null,
    h('title', null, `Limited from ${clock(from)}; resets ${countdown(new Date(resetsAt).toISOString()) || `at ${clock(resetsAt)}`}`),
    h('rect', { x: x(from), y: LIMITS_Y, width: Math.max(3, x(to) - x(from)), height: 14, rx: 3 }));
}

// Gives each message the first lane that is free, or else the one that is free soonest.
function inLanes(messages, { x }) {
  const ends = [];
  return messages.map((message) => {
    let lane = ends.findIndex((end) => end < x(message.from));
    if (lane < 0) lane = ends.length < MAX_LANES ? ends.length : ends.indexOf(Math.min(...ends));
    ends[lane] = x(message.to) + 14;
    return { ...message, lane };
  });
}

function messageLine({ receipt, from, to, lane }, { x }) {
  const y = MESSAGES_Y + lane * LANE + 7;
  const steps = receipt.history.map((change, i) => {
    const until = Date.parse(receipt.history[i + 1]?.at) || to;
    return h('line', { class: `${toneOf(change.state)} ${change.state}`, x1: x(Date.parse(change.at) || from), x2: x(until), y1: y, y2: y });
  });
  // These links are not for the keyboard, since the list of messages below has the same ones.
  return h('a.flight', { key: receipt.messageId, href: linkTo(keyOf(receipt), receipt.messageId), tabindex: -1, class: receipt.messageId === state.open.messageId && 'chosen' },
    h('title', null, `${receipt.state}: ${receipt.preview ?? ''}`),
    h('circle.sent', { cx: x(from), cy: y, r: 2.5 }),
    steps,
    h('circle.end', { cx: x(to), cy: y, r: 8 }),
    glyph(receipt.state, { x: x(to) - 7, y: y - 7 }));
}

function axis({ x, start, end, folds }, now, y) {
  const labels = [];
  const room = (at) => at >= (labels.at(-1)?.at ?? -Infinity) + LABEL_WIDTH && at + 2 * LABEL_WIDTH < x(end) + 20;
  for (const time of [start, ...folds.map((fold) => fold.to)]) {
    if (time === start || room(x(time))) labels.push({ at: x(time), time });
  }
  return [
    folds.map((fold) => h('g.fold', null,
      h('title', null, `${period(fold.length)}, not to scale`),
      h('rect', { x: x(fold.from) + 4, y: 16, width: Math.max(0, x(fold.to) - x(fold.from) - 8), height: y - 16 }),
      h('text', { x: (x(fold.from) + x(fold.to)) / 2, y: y - 4, 'text-anchor': 'middle' }, period(fold.length, 1)))),
    h('line.rule', { x1: LEFT, x2: x(end), y1: y, y2: y }),
    now <= end && h('line.now', { x1: x(now), x2: x(now), y1: 16, y2: y + 4 }),
    labels.map(({ at, time }) => h('text', { x: at, y: y + 16 }, clock(time))),
    end > start && h('text', { x: x(end), y: y + 16, 'text-anchor': 'end' }, end === now ? 'now' : clock(end)),
  ];
}

export function timeline(session, allTurns, receipts, width) {
  const now = Date.now();
  const turns = turnSpans(session, allTurns, now);
  const limits = limitSpans(turns);
  const messages = messageSpans(receipts, turns[0]?.from ?? 0, now);
  if (!turns.length && !messages.length) return h('p.minor', null, 'No turn has run yet.');

  const instants = [...limits, ...messages].flatMap(({ from, to }) => [from, to]);
  if (isAlive(session) || limits.at(-1)?.to > now) instants.push(now);
  const scale = foldedScale([...turns.map(({ from, to }) => [from, to]), ...instants.map((time) => [time, time])], LEFT, width - 10);
  const flights = inLanes(messages, scale);
  const axisY = MESSAGES_Y + LANE * Math.max(1, ...flights.map(({ lane }) => lane + 1)) + 16;
  const looks = new Set([...turns.map((turn) => turn.look), ...messages.map(({ receipt }) => receipt.state)]);
  return [
    h('svg.timeline', { viewBox: `0 0 ${width} ${axisY + 22}`, role: 'img', 'aria-label': `Timeline. Turns: ${turns.length}. Limits: ${limits.length}. Messages: ${messages.length}.` },
      h('pattern', { id: 'hatch', width: 5, height: 5, patternUnits: 'userSpaceOnUse', patternTransform: 'rotate(45)' }, h('rect', { width: 2, height: 5 })),
      h('g', null, axis(scale, now, axisY)),
      h('text', { x: 0, y: TURNS_Y + 13 }, 'Turns'),
      h('text', { x: 0, y: LIMITS_Y + 11 }, 'Limits'),
      h('text', { x: 0, y: MESSAGES_Y + 11 }, 'Messages'),
      h('g', null, turns.map((turn) => turnBar(turn, scale))),
      h('g', null, limits.map((limit) => limitBand(limit, scale))),
      h('g', null, flights.map((flight) => messageLine(flight, scale)))),
    h('p.legend', null, [...looks].map((look) => labelled(look))),
  ];
}
