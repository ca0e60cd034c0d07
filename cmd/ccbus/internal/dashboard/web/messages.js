// A session's messages, and the form that sends one.

import { act, messageActions, sessionPath } from './api.js';
import { h } from './dom.js';
import { glyph, labelled, toneOf } from './glyphs.js';
import { changed, keyOf, linkTo, state } from './state.js';
import { ago, clock, count, countdown, nameOf, senderOf, spaced } from './words.js';

const stateWords = ({ state: name, reason }) => (reason && (name === 'nacked' || name === 'retrying') ? `${name}: ${spaced(reason)}` : name);

function story(receipt) {
  const replies = [receipt.reply, ...(receipt.replies ?? [])].filter(Boolean);
  return h('div.story', null,
    receipt.detail && h('p', null, receipt.detail),
    h('ol.history', null, receipt.history.map((change) => h('li', null,
      h('time.minor', { datetime: change.at }, change.at && clock(change.at)), labelled(change.state, stateWords(change))))),
    replies.map((reply) => h('figure', null, h('figcaption.minor', null, 'Reply'), h('pre.reply', { tabindex: 0 }, reply))),
    h('p.minor', null, `${count(receipt.attempts, 'attempt')} · generation ${receipt.generation} · `, h('code', null, receipt.messageId)),
    h('div.actions', null,
      messageActions(receipt),
      receipt.resentAs && h('a', { href: linkTo(keyOf(receipt), receipt.resentAs) }, 'Go to its resend')));
}

function message(receipt) {
  const expanded = receipt.messageId === state.open.messageId;
  const retry = receipt.state === 'retrying' && countdown(receipt.retryAt);
  const facts = [retry && `again ${retry}`, receipt.attempts > 1 && `attempt ${receipt.attempts}`, `from ${senderOf(receipt)}`, ago(receipt.sentAt)];
  return h('li.message', { key: receipt.messageId, class: receipt.state },
    h('a.stop', { href: linkTo(keyOf(receipt), !expanded && receipt.messageId), 'aria-expanded': String(expanded) },
      glyph(receipt.state),
      h('span.cell', null,
        h('span.preview', { class: !expanded && 'clip' }, receipt.preview ?? '(no text)'),
        h('span.minor', null, h('span.word', { class: toneOf(receipt.state) }, stateWords(receipt)), facts.filter(Boolean).map((fact) => ` · ${fact}`)))),
    expanded && story(receipt));
}

export function messageList(receipts) {
  const { open } = state;
  if (!receipts.length) return h('p.minor', null, 'No messages yet.');
  const newest = receipts.toSorted((a, b) => Date.parse(b.sentAt) - Date.parse(a.sentAt) || b.generation - a.generation);
  const shown = newest.filter((receipt, i) => i < open.shown || receipt.messageId === open.messageId);
  const showMore = () => {
    open.shown *= 4;
    changed();
  };
  return [
    h('ul.card', null, shown.map(message)),
    shown.length < newest.length && h('button.more', { onclick: showMore }, `Show older (${newest.length - shown.length})`),
  ];
}

export function composer(session) {
  const key = keyOf(session);
  const path = `${sessionPath(key)}/send`;
  const draft = state.drafts.get(key) ?? { body: '' };
  // The id lasts until the next edit, so that sending again after a lost answer stores nothing twice.
  const edit = (change) => {
    state.drafts.set(key, { ...(state.drafts.get(key) ?? draft), ...change, id: crypto.randomUUID() });
    changed();
  };
  const option = { running: ['steer', 'Join the running turn'], gone: ['wake', 'Resume it to take this'] }[session.executionState];
  const send = async (event) => {
    event.preventDefault();
    const sent = state.drafts.get(key) ?? draft;
    const receipt = await act(path, 'Stored. Its receipt follows it from here.', { id: sent.id, body: sent.body, ...(option && { [option[0]]: sent[option[0]] }) });
    if (!receipt) return;
    if (state.drafts.get(key) === sent) state.drafts.delete(key);
    if (state.open?.key === key) location.replace(linkTo(key, receipt.messageId));
  };
  return h('form.composer', { key, onsubmit: send },
    h('textarea', {
      id: 'compose', rows: 2, value: draft.body, 'aria-label': `Message to ${nameOf(session)}`,
      placeholder: session.isSealed ? 'Sealed: unseal it to send' : `Message to ${nameOf(session)}`,
      oninput: (event) => edit({ body: event.target.value }),
      onkeydown: (event) => {
        if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) send(event);
      },
    }),
    h('div.actions', null,
      option && h('label', { key: option[0] },
        h('input', { type: 'checkbox', checked: Boolean(draft[option[0]]), onchange: (event) => edit({ [option[0]]: event.target.checked }) }), option[1]),
      h('button.primary', { type: 'submit', title: 'Ctrl+Enter', 'aria-disabled': String(state.busy.has(path)) }, 'Send')));
}
