// Requests to ccbus ui, and the actions that a person can take.

import { h } from './dom.js';
import { changed, state } from './state.js';

export const sessionPath = (key) => `sessions/${encodeURIComponent(key)}`;

// Unlike a cookie, local storage belongs to this port alone.
export const apiLink = (path) => `api/${path}?token=${localStorage.token}`;

export async function request(path, options) {
  const response = await fetch(apiLink(path), options).catch(() => {
    throw new Error('ccbus ui did not answer');
  });
  if (response.ok) return response.json();
  const json = response.headers.get('Content-Type') === 'application/json';
  throw new Error(json ? (await response.json()).error.message : await response.text());
}

function announce(text, failed) {
  const toast = { text, failed };
  state.toast = toast;
  if (failed) return; // a failure stays until it is closed or replaced
  setTimeout(() => {
    if (state.toast === toast) state.toast = null;
    changed();
  }, 4000);
}

// Sends an action to ccbus ui, and shows its outcome in a toast. Returns the answer, or nothing after a failure.
export async function act(path, done, body) {
  if (state.busy.has(path)) return undefined;
  state.busy.add(path);
  changed();
  try {
    const answer = await request(path, { method: 'POST', body: JSON.stringify(body) });
    announce(done, false);
    return answer;
  } catch (error) {
    announce(error.message, true);
    return undefined;
  } finally {
    state.busy.delete(path);
    changed();
  }
}

// A busy button is marked aria-disabled and not disabled, since disabling would drop the keyboard's focus.
export function actionButton(label, path, done, style) {
  return h('button', { key: label, class: style, type: 'button', 'aria-disabled': String(state.busy.has(path)), onclick: () => act(path, done) }, label);
}

export function dismissButton(messageId) {
  return actionButton('Dismiss', `messages/${encodeURIComponent(messageId)}/dismiss`, 'Dismissed.');
}

export function messageActions(receipt) {
  const path = `messages/${encodeURIComponent(receipt.messageId)}`;
  const cancellable = receipt.source === 'bus' && ['stored', 'retrying', 'queued'].includes(receipt.state);
  return [
    receipt.state === 'nacked' && !receipt.resentAs && actionButton('Resend', `${path}/resend`, 'Stored again, as a new message.', 'primary'),
    receipt.isUnanswered && dismissButton(receipt.messageId),
    cancellable && actionButton('Cancel', `${path}/cancel`, 'Cancelled.'),
  ];
}
