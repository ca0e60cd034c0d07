// Keeps the state in step with the daemon.

import { apiLink, request, sessionPath } from './api.js';
import { changed, keyOf, state } from './state.js';

const PAGE = 30; // messages shown at first

// Returns a function that runs load. Calls made while load is running cause one more run.
function coalesced(load) {
  let running = false;
  let again = false;
  return async () => {
    again = true;
    if (running) return;
    for (running = true; again; ) {
      again = false;
      await load();
      changed();
      await new Promise((resume) => setTimeout(resume, 250));
    }
    running = false;
  };
}

const loadUnanswered = coalesced(async () => {
  try {
    state.unanswered = (await request('unanswered')).reverse();
    state.unansweredError = '';
  } catch (error) {
    state.unansweredError = error.message;
  }
});

const loadClaims = coalesced(async () => {
  const claims = await request('claims').catch(() => null); // the banner tells of a lost daemon
  if (claims) state.claims = Map.groupBy(claims, (claim) => claim.sessionId);
});

// Loads one part of the open session. For a session of another machine, some parts may fail while others load.
function part(name, path, store) {
  return coalesced(async () => {
    const { open } = state;
    if (!open) return;
    try {
      store(open, await request(sessionPath(open.key) + path));
      open.errors[name] = '';
    } catch (error) {
      open.errors[name] = error.message;
    }
  });
}

const loadFolder = part('folder', '', (open, detail) => { open.unpushed = detail.unpushedCommits; });
const loadTurns = part('turns', '/turns', (open, turns) => { open.turns = turns; });
const loadReceipts = part('receipts', '/receipts', (open, receipts) => {
  for (const receipt of receipts) keepReceipt(open, receipt);
});

function keepReceipt(open, receipt) {
  open.receipts.delete(receipt.formerId);
  if (receipt.revision >= (open.receipts.get(receipt.messageId)?.revision ?? 0)) open.receipts.set(receipt.messageId, receipt);
}

function loadOpen() {
  loadFolder();
  loadTurns();
  loadReceipts();
}

// Opens the panel that the address names: #SESSION@MACHINE/MESSAGE.
export function followAddress() {
  const [key, messageId] = location.hash.slice(1).split('/');
  if (key !== state.open?.key) {
    state.open = key ? { key, receipts: new Map(), turns: null, unpushed: null, errors: {}, shown: PAGE } : null;
    loadOpen();
  }
  if (state.open) state.open.messageId = messageId;
}

const TURN_FIELDS = ['executionState', 'isProcessing', 'lastTurnOutcome', 'lastCompletedAt', 'lastProcessedMessageId', 'queueGeneration', 'resetsAt'];

function sessionChanged(session) {
  const key = keyOf(session);
  const before = state.sessions.get(key);
  state.sessions.set(key, session);
  if (session.unansweredCount !== (before?.unansweredCount ?? 0)) loadUnanswered();
  if (key === state.open?.key && TURN_FIELDS.some((field) => session[field] !== before?.[field])) {
    loadTurns();
    loadFolder();
  }
}

export function connect() {
  const source = new EventSource(apiLink('events'));
  let first = null; // the views that precede "current", which replace the old ones at once
  const on = (name, handle) => source.addEventListener(name, (event) => {
    handle(event.data && JSON.parse(event.data));
    changed();
  });
  let lostBecause = '';
  on('open', () => { first = new Map(); });
  on('scan', (scan) => { state.scan = scan; });
  on('session', (session) => (first ? first.set(keyOf(session), session) : sessionChanged(session)));
  on('receipt', (receipt) => {
    if (keyOf(receipt) === state.open?.key) keepReceipt(state.open, receipt);
    if (receipt.state === 'nacked') loadUnanswered();
  });
  on('current', ({ machine, subtitle }) => {
    Object.assign(state, { sessions: first, machine, subtitle, loaded: true, scan: null, link: { status: 'live' } });
    first = null;
    loadUnanswered();
    loadClaims();
    state.open?.receipts.clear();
    loadOpen();
  });
  on('lost', (why) => { lostBecause = why; });
  on('error', () => {
    const refused = source.readyState === EventSource.CLOSED;
    state.link = { status: lostBecause ? 'lost' : refused ? 'expired' : 'unreachable', why: lostBecause };
    lostBecause = '';
  });

  // The bus announces neither a claim nor a git push, so the page polls for them.
  const whileWatched = (load) => () => state.link.status === 'live' && !document.hidden && load();
  setInterval(whileWatched(loadClaims), 3000);
  setInterval(whileWatched(loadUnanswered), 60000);
}
