// The list of sessions, by machine and repository.

import { h, memo } from './dom.js';
import { glyph, labelled, toneOf } from './glyphs.js';
import { changed, isAlive, keyOf, linkTo, state } from './state.js';
import { ago, count, countdown, lastPart, nameOf } from './words.js';

const DAY = 86400000;
const STATES = ['waiting', 'running', 'idle', 'dormant', 'gone', 'unknown'];

const activeAt = (session) => Date.parse(session.lastActivityAt) || 0;

const FILTERS = {
  recent: (s) => isAlive(s) || s.queuedMessagesCount > 0 || (!s.isArchived && Date.now() - activeAt(s) < DAY),
  ...Object.fromEntries(STATES.map((name) => [name, (s) => s.executionState === name])),
  all: () => true,
};

const SEARCHED = ['name', 'title', 'sessionId', 'aliases', 'client', 'machine', 'repository', 'cwd', 'branch', 'model', 'executionState', 'lastTurnOutcome'];

function matching(sessions) {
  const terms = state.search.toLowerCase().split(/\s+/).filter(Boolean);
  if (!terms.length) return sessions;
  return sessions.filter((session) => {
    const text = SEARCHED.map((field) => session[field]).join('\n').toLowerCase();
    return terms.every((term) => text.includes(term));
  });
}

const alphabet = new Intl.Collator(undefined, { numeric: true }).compare;

// Live sessions go by name, so that a row does not move from under the pointer.
const rowOrder = (a, b) => isAlive(b) - isAlive(a) || (isAlive(a) ? 0 : activeAt(b) - activeAt(a)) || alphabet(nameOf(a), nameOf(b)) || alphabet(a.sessionId, b.sessionId);

export function marks(session) {
  const claims = session.machine === state.machine ? state.claims.get(session.sessionId) ?? [] : [];
  return [
    session.isSealed && h('span.tag', null, glyph('sealed'), 'sealed'),
    claims.map((claim) => h('span.tag', { title: `Holds the claim ${claim.name}, token ${claim.token}` }, glyph('claim'), h('span.clip', null, claim.name))),
  ];
}

export function queueDepth(session) {
  const depth = session.queuedMessagesCount;
  if (depth) return `${depth}${session.queueIsExact ? '' : '+'} queued`;
  return session.isDrained ? 'drained' : session.queueIsExact ? 'empty' : 'none seen';
}

function row(session) {
  const key = keyOf(session);
  const selected = key === state.open?.key;
  const active = ago(session.lastActivityAt);
  const reset = countdown(session.resetsAt);
  return memo(session, [selected, active, reset, state.claims.get(session.sessionId)], () => h('li', { key },
    h('a.row.stop', { href: linkTo(key), class: session.executionState, 'aria-current': selected && 'true' },
      glyph(session.executionState),
      h('span.cell.who', null,
        h('span.line', null, h('strong.clip', null, nameOf(session)), marks(session)),
        h('span.minor.clip', null, [session.name && session.title !== session.name && session.title, session.client, session.branch].filter(Boolean).join(' · '))),
      h('span.cell.status', null,
        h('span.word', { class: toneOf(session.executionState) }, session.executionState),
        h('span.minor.clip', { title: session.stateReason }, session.stateReason)),
      h('span.cell.outcome', null,
        session.lastTurnOutcome ? labelled(session.lastTurnOutcome) : h('span.quiet', null, 'none yet'),
        reset ? h('span.minor.limit', null, `resets ${reset}`) : h('span.minor.clip', { title: session.lastTurnError }, session.lastTurnError)),
      h('span.cell.queue', null,
        h('span', { class: session.queuedMessagesCount ? 'word' : 'quiet' }, queueDepth(session)),
        h('span.minor', null, `generation ${session.queueGeneration}`)),
      h('span.cell.active.minor', null, active))));
}

function repository([path, sessions]) {
  return h('section.repository', { key: path },
    h('h4', null, h('span.clip', null, path ? lastPart(path) : 'No folder'), h('span.path.clip', null, path)),
    h('ul', null, sessions.map(row)));
}

function machine([name, sessions]) {
  const repositories = [...Map.groupBy(sessions.sort(rowOrder), (session) => session.repository ?? '')];
  repositories.sort(([a, [firstA]], [b, [firstB]]) => isAlive(firstB) - isAlive(firstA) || alphabet(lastPart(a), lastPart(b)) || alphabet(a, b));
  return h('section.card.machine', { key: name },
    h('div.columns', null,
      h('h3.clip', null, name, name === state.machine && h('span.minor', null, ' this machine')),
      ['State', 'Last turn', 'Queue', 'Active'].map((title) => h('span', { 'aria-hidden': 'true' }, title))),
    repositories.map(repository));
}

function choose(choice) {
  return () => {
    Object.assign(state, choice);
    changed();
  };
}

function filters(found) {
  return h('div.filters', { role: 'group', 'aria-label': 'Filter' }, Object.entries(FILTERS).map(([name, passes]) => {
    const total = found.filter(passes).length;
    const isState = STATES.includes(name);
    return (total > 0 || !isState || name === state.filter) && h('button',
      { key: name, name, 'aria-pressed': String(name === state.filter), onclick: choose({ filter: name }) },
      isState && glyph(name), name, ' ', h('span.minor', null, total.toLocaleString()));
  }));
}

function nothingShown(found) {
  if (!state.sessions.size) {
    return h('div.card.empty', null,
      h('strong', null, 'No sessions yet'),
      h('p', null, 'Start a coding agent, and its session appears here. ', h('code', null, 'ccbus doctor'), ' says where ccbus looks.'));
  }
  return h('div.card.empty', null,
    h('strong', null, found.length ? `No ${state.filter} session${state.search && ' matches'}` : 'No session matches'),
    found.length
      ? h('button', { onclick: choose({ filter: 'all' }) }, `Show ${count(found.length, 'other')}`)
      : h('button', { onclick: choose({ search: '' }) }, 'Clear the search'));
}

export function sessionsSection() {
  const found = matching([...state.sessions.values()]);
  const machines = [...Map.groupBy(found.filter(FILTERS[state.filter]), (session) => session.machine)];
  machines.sort(([a], [b]) => (b === state.machine) - (a === state.machine) || alphabet(a, b));
  return h('section.sessions', { key: 'sessions' },
    h('div.toolbar', null,
      h('h2', null, 'Sessions'),
      filters(found),
      h('input', { id: 'search', type: 'search', placeholder: 'Search  /', 'aria-label': 'Search sessions', value: state.search, oninput: (event) => choose({ search: event.target.value })() })),
    machines.length ? machines.map(machine) : nothingShown(found));
}
