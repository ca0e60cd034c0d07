// The page's frame, and when it is drawn.

import { detailPanel } from './detail.js';
import { h, patch } from './dom.js';
import { connect, followAddress } from './feed.js';
import { glyph, labelled } from './glyphs.js';
import { keyHints, onKey } from './keys.js';
import { currentNeeds, needsSection } from './needs.js';
import { sessionsSection } from './sessions.js';
import { changed, changes, linkTo, state } from './state.js';

const TROUBLE = {
  lost: (why) => `Lost the daemon: ${why}. Trying again.`,
  unreachable: () => 'Cannot reach ccbus ui. Is it still running? Trying again.',
  expired: () => 'This link has expired. Open the one that ccbus ui printed last.',
};

function switchTheme() {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  dataset.theme = localStorage.theme = dark ? 'light' : 'dark';
}

function masthead(trouble) {
  const live = state.link.status === 'live';
  return h('header.masthead', null,
    h('h1', null, h('img', { src: 'icon.svg', alt: '', width: 22, height: 22 }), 'ccbus'),
    h('span.subtitle.minor.clip', null, state.subtitle),
    h('span.link', null, live ? labelled('completed', 'live') : trouble ? labelled('error', 'offline') : labelled('unknown', 'connecting')),
    h('button.icon', { 'aria-label': 'Switch between light and dark', title: 'Light or dark', onclick: switchTheme }, glyph('theme')));
}

function loading() {
  const { scan } = state;
  return h('div.card.empty', null,
    h('strong', null, 'Reading sessions'),
    scan && [h('progress', { max: scan.total, value: scan.done }), h('p', null, `${scan.done} of ${scan.total}`)]);
}

function toast() {
  const close = () => {
    state.toast = null;
    changed();
  };
  return h('div.toasts', { key: 'toasts', role: 'status' }, state.toast && h('div.toast', null,
    glyph(state.toast.failed ? 'error' : 'completed'), h('span', null, state.toast.text),
    h('button.icon', { 'aria-label': 'Close', onclick: close }, glyph('close'))));
}

function draw() {
  const needs = currentNeeds();
  const trouble = TROUBLE[state.link.status]?.(state.link.why);
  document.title = trouble ? '(offline) ccbus' : needs.length ? `(${needs.length}) ccbus` : 'ccbus';
  patch(document.getElementById('app'), [
    masthead(trouble),
    h('div.banner', { key: 'banner', role: 'alert' }, trouble, trouble && state.loaded && ' What you see may be out of date.'),
    h('div.panes', { key: 'panes', class: trouble && 'stale' },
      h('main', null, h('div.page', null, state.loaded ? [needsSection(needs), sessionsSection(), keyHints] : !trouble && loading())),
      state.loaded && state.open && detailPanel()),
    toast(),
  ]);
}

// A burst of changes is drawn once. Timers run in a hidden tab too, whose title must keep up.
let pending = 0;
changes.addEventListener('change', () => {
  pending ||= setTimeout(() => {
    pending = 0;
    draw();
  }, 30);
});

// The focus goes into a panel as it opens, and back to its row as it closes.
function navigate() {
  const before = state.open?.key;
  followAddress();
  draw();
  if (state.open?.key !== before) {
    const target = state.open ? '.panel h2' : `.row[href="${CSS.escape(linkTo(before))}"]`;
    document.querySelector(target)?.focus();
  }
  document.querySelector('.story')?.parentElement.scrollIntoView({ block: 'nearest' });
}

localStorage.token = new URLSearchParams(location.search).get('token') ?? localStorage.token;
history.replaceState(null, '', location.pathname + location.hash);
if (localStorage.theme) document.documentElement.dataset.theme = localStorage.theme;
addEventListener('hashchange', navigate);
addEventListener('keydown', onKey);
addEventListener('resize', changed);
setInterval(() => document.hidden || changed(), 1000); // for the countdowns
connect();
navigate();
