// The panel of one session.

import { actionButton, sessionPath } from './api.js';
import { h } from './dom.js';
import { glyph, labelled, toneOf } from './glyphs.js';
import { composer, messageList } from './messages.js';
import { callOf } from './needs.js';
import { marks, queueDepth } from './sessions.js';
import { linkTo, state } from './state.js';
import { timeline } from './timeline.js';
import { ago, clock, count, countdown, nameOf } from './words.js';

const closeLink = h('a.button.icon', { key: 'close', href: '#', 'aria-label': 'Close', title: 'Close (Esc)' }, glyph('close'));

const callout = (look, headline, text) => h('div.callout', { class: toneOf(look) }, labelled(look, headline), h('p', null, text));

function callouts(session) {
  const call = callOf(session);
  const reset = countdown(session.resetsAt);
  return [
    call && callout(call.look, call.headline, call.text),
    reset && call?.look !== 'error' && callout('usage_limited', `The limit resets ${reset}, at ${clock(session.resetsAt)}`, session.lastTurnError),
    session.inboxProblem && session.inboxProblem !== call?.text && callout('held', 'Some messages will not get in by themselves', session.inboxProblem),
  ];
}

function facts(session, { unpushed }) {
  const rows = {
    'Last turn': session.lastTurnOutcome && [labelled(session.lastTurnOutcome), session.lastTurnError && !countdown(session.resetsAt) && h('span.minor', null, ` ${session.lastTurnError}`)],
    Active: [ago(session.lastActivityAt), session.backgroundPending && 'background work will wake it'].filter(Boolean).join('; '),
    Queue: `${queueDepth(session)} · generation ${session.queueGeneration}${session.isDrained ? '' : `, last drained at ${session.drainedGeneration}`}`,
    Folder: session.cwd && h('code', null, session.cwd),
    Branch: (session.branch || unpushed > 0) && [session.branch, ' ', unpushed > 0 && h('span.tag.risk', null, count(unpushed, 'unpushed commit'))],
    Client: [[session.client, session.clientVersion].join(' ').trim(), session.model, session.pid && `pid ${session.pid}`].filter(Boolean).join(' · '),
    Session: h('code', null, state.open.key),
    'Cleared to': session.supersededBy && h('a', { href: linkTo(`${session.supersededBy}@${session.machine}`) }, session.supersededBy),
  };
  return h('dl.facts', null, Object.entries(rows).map(([label, value]) => value && [h('dt', null, label), h('dd', null, value)]));
}

const problem = (text) => text && h('p.problem', null, text);

export function detailPanel() {
  const { open } = state;
  const session = state.sessions.get(open.key);
  const panel = (...children) => h('aside.panel', { key: open.key, 'aria-label': 'Session' }, children);
  if (!session) {
    return panel(h('header', null, h('h2', { tabindex: -1 }, 'No such session'), closeLink), h('div.scroll', null, h('p', null, `ccbus knows no session ${open.key}.`)));
  }
  const receipts = [...open.receipts.values()];
  const width = document.querySelector('.picture')?.clientWidth || 500;
  return panel(
    h('header', null,
      h('h2.clip', { tabindex: -1 }, nameOf(session)),
      marks(session),
      session.isSealed
        ? actionButton('Unseal', `${sessionPath(open.key)}/unseal`, 'Unsealed.')
        : actionButton('Seal', `${sessionPath(open.key)}/seal`, 'Sealed: new messages are refused.'),
      closeLink),
    h('div.scroll', null,
      h('div.summary', null,
        session.name && session.title !== session.name && session.title && h('p', null, session.title),
        h('p', null, labelled(session.executionState), ' ', h('span.quiet', null, session.stateReason)),
        callouts(session),
        facts(session, open)),
      h('section.picture', null, h('h3', null, 'Timeline'), problem(open.errors.turns) || (open.turns && timeline(session, open.turns, receipts, width))),
      h('section', null, h('h3', null, 'Messages'), problem(open.errors.receipts), open.errors.receipts === '' && messageList(receipts))),
    composer(session));
}
