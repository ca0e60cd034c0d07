// The top of the page: the sessions and messages that need a person.

import { dismissButton, messageActions } from './api.js';
import { h } from './dom.js';
import { glyph, labelled } from './glyphs.js';
import { changed, keyOf, linkTo, state } from './state.js';
import { ago, count, countdown, lastPart, nameOf, senderOf, spaced } from './words.js';

const SHOWN = 6;

const WANTS = {
  permission: 'Asks for permission',
  question: 'Has a question',
  held_message: 'Holds a message for approval',
  limit_menu: 'Waits at the limit menu',
  dialog: 'Has a dialog open',
};

const STALLS = { turn: 'Stalled: writes nothing', mail: 'Stalled: does not take its messages' };

// Returns what a session needs from a person, or nothing.
export function callOf(session) {
  const { attention, waitingFor, stall, question } = session;
  if (attention === 'blocked') {
    const reset = countdown(session.resetsAt);
    return { look: 'error', headline: reset ? `Blocked; resets ${reset}` : 'Blocked', text: session.lastTurnError ?? session.stateReason, since: session.lastActivityAt };
  }
  if (attention === 'stalled') {
    return { look: 'error', headline: STALLS[stall.cause] ?? 'Stalled', text: (stall.cause === 'mail' ? session.inboxProblem : null) ?? session.stateReason, since: stall.since };
  }
  if (attention === 'question') {
    return { look: 'waiting', headline: 'Has a question; send the answer', text: question.preview, since: question.since, messageId: question.messageId };
  }
  if (attention !== 'held' && attention !== 'waiting') return null;
  return {
    look: 'waiting',
    headline: WANTS[attention === 'held' ? 'held_message' : waitingFor?.kind] ?? 'Waits for you',
    text: waitingFor?.preview ?? (attention === 'held' ? session.inboxProblem : null) ?? session.stateReason,
    since: waitingFor?.since,
  };
}

// Prompts, holds and questions come first, the longest wait on top; then blocked and stalled sessions; then unanswered messages.
export function currentNeeds() {
  const calls = [...state.sessions.values()].filter(callOf).map((session) => ({ session, ...callOf(session) }));
  calls.sort((a, b) => (a.look === 'error') - (b.look === 'error') || (Date.parse(a.since) || 0) - (Date.parse(b.since) || 0));
  return [...calls, ...state.unanswered.map((receipt) => ({
    receipt,
    session: state.sessions.get(keyOf(receipt)),
    look: 'nacked',
    headline: `Unanswered: ${spaced(receipt.reason)}`,
    text: receipt.preview,
    since: receipt.settledAt,
  }))];
}

function need({ session, receipt, look, headline, text, since, messageId }) {
  const key = keyOf(receipt ?? session);
  const place = [session?.repository && lastPart(session.repository), session?.machine !== state.machine && session?.machine];
  return h('li.need', { key: receipt?.messageId ?? key, class: look },
    h('a.stop', { href: linkTo(key, receipt?.messageId ?? messageId) },
      glyph(look),
      h('span.who', null,
        h('strong.clip', null, session ? nameOf(session) : receipt.sessionName ?? receipt.sessionId),
        h('span.minor.clip', null, place.filter(Boolean).join(' on '))),
      h('span.what', null,
        h('span.headline', null,
          h('strong', null, headline),
          receipt?.unpushedCommits > 0 && h('span.tag.risk', null, count(receipt.unpushedCommits, 'unpushed commit')),
          h('span.minor', null, receipt && `from ${senderOf(receipt)}, `, ago(since))),
        h('span.clip', { title: text }, text))),
    (receipt || messageId) && h('span.actions', null, receipt ? messageActions(receipt) : dismissButton(messageId)));
}

export function needsSection(needs) {
  const failure = state.unansweredError && state.link.status === 'live' && h('p.problem', null, `Cannot list unanswered messages: ${state.unansweredError}`);
  if (!needs.length) return h('section.needs', { key: 'needs' }, failure || h('p.calm', null, labelled('completed', 'Nothing needs you')));
  const toggle = () => {
    state.allNeeds = !state.allNeeds;
    changed();
  };
  return h('section.needs', { key: 'needs' },
    h('h2', null, 'Needs you', h('span.badge', null, needs.length)),
    h('ul.card', null, (state.allNeeds ? needs : needs.slice(0, SHOWN)).map(need)),
    needs.length > SHOWN && h('button.more', { onclick: toggle }, state.allNeeds ? 'Show fewer' : `Show all ${needs.length}`),
    failure);
}
